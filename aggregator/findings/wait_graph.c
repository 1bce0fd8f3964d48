#include "aggregator/findings/wait_graph.h"

#include <math.h>
#include <string.h>

bool rank_is_waiting(const struct rank *rank)
{
    return !rank->finished && rank->open_call.name != NULL;
}

bool rank_is_in_file_access(const struct rank *rank)
{
    return rank_is_waiting(rank) && g_str_has_prefix(rank->open_call.name, "MPI_File_");
}

double rank_stuck_seconds(const struct rank *rank)
{
    /* Another thread may still move while the one with the open call is stuck. */
    return !isnan(rank->idle_seconds) || !rank_is_waiting(rank) ? rank->idle_seconds
                                                                : rank->open_call.seconds;
}

static uint64_t count_of(const struct rank *rank, const char *name)
{
    for (guint i = 0; i < rank->call_count; i++) {
        if (g_str_equal(rank->run->job->calls[rank->calls[i].call]->name, name))
            return rank->calls[i].count;
    }
    return 0;
}

uint64_t rank_open_call_count(const struct rank *rank)
{
    return rank_is_waiting(rank) ? count_of(rank, rank->open_call.name) : 0;
}

/* BLAME_ALL for a rank that waits itself. One that ended before `dead_before` died on its own. */
static enum blame blame_of(const struct rank *rank, double dead_before)
{
    if (rank == NULL)
        return BLAME_MISSING;
    if (rank->finished)
        return BLAME_FINISHED;
    if (rank_is_waiting(rank))
        return BLAME_ALL;
    return rank->seconds < dead_before ? BLAME_DEAD : BLAME_OUTSIDE;
}

/* Finding a call by name is slow, and most ranks are in the same one as the rank before. */
static bool is_collective(const char *name)
{
    static _Thread_local const struct call_info *call;
    if (call == NULL || strcmp(call->name, name) != 0)
        call = call_info(call_id_of(name));
    return call != NULL &&
           (call->family == FAMILY_COLLECTIVE || call->family == FAMILY_COMMUNICATOR);
}

static bool names_peer(const struct run *run, const struct rank *rank)
{
    /* A collective's peer is its root, which is not always who is missing. */
    return rank->open_call.peer >= 0 && rank->open_call.peer < run->size &&
           !is_collective(rank->open_call.name);
}

/* Ranks that do not wait themselves. If some are waited for by name, only those. */
static enum blame blame_those_not_waiting(const struct run *run, double dead_before,
                                          GArray *culprits)
{
    bool *named = g_new0(bool, run->size);
    bool any_named = false;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        int32_t peer = rank->open_call.peer;
        if (rank_is_waiting(rank) && names_peer(run, rank) &&
            blame_of(run_find_rank(run, peer), dead_before) != BLAME_ALL)
            any_named = named[peer] = true;
    }
    enum blame blame = BLAME_MISSING;
    for (; blame >= BLAME_OUTSIDE; blame--) {
        for (int32_t rank = 0; rank < run->size; rank++) {
            if ((named[rank] || !any_named) &&
                blame_of(run_find_rank(run, rank), dead_before) == blame)
                g_array_append_val(culprits, rank);
        }
        if (culprits->len > 0)
            break;
    }
    g_free(named);
    return culprits->len > 0 ? blame : BLAME_ALL;
}

static bool waits_for_unknown(const struct run *run, const struct rank *rank)
{
    return rank_is_waiting(rank) && !is_collective(rank->open_call.name) && !names_peer(run, rank);
}

struct count_range {
    uint64_t least, most;
};

static void widen(struct count_range *range, uint64_t count)
{
    *range = (struct count_range){MIN(range->least, count), MAX(range->most, count)};
}

/* A stop spreads from neighbour to neighbour, each of which gets one exchange further. So if the
 * suspects are in one call of one program, those who made it least often stopped first. Counts
 * that lie further apart than that explains come from different roles, and say nothing. */
static enum blame narrow_by_progress(const struct run *run, GArray *suspects)
{
    const struct rank *first = run_find_rank(run, g_array_index(suspects, int32_t, 0));
    const char *name = first->open_call.name;
    struct count_range own = {UINT64_MAX, 0}, others = own;
    bool others_in_collective = true;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        bool is_suspect = waits_for_unknown(run, rank),
             alike = rank->executable == first->executable;
        if (is_suspect && (!alike || !g_str_equal(rank->open_call.name, name)))
            return BLAME_STUCK;
        if (alike)
            widen(is_suspect ? &own : &others, count_of(rank, name));
        others_in_collective &=
            is_suspect || (rank_is_waiting(rank) && is_collective(rank->open_call.name));
    }
    if (own.least == own.most || own.most - own.least >= suspects->len) {
        bool is_ahead = others_in_collective && others.least == others.most && others.most > 0 &&
                        own.least == others.most + 1 && own.least == own.most;
        return is_ahead ? BLAME_AHEAD : BLAME_STUCK;
    }
    guint kept = 0;
    for (guint i = 0; i < suspects->len; i++) {
        int32_t rank = g_array_index(suspects, int32_t, i);
        if (count_of(run_find_rank(run, rank), name) == own.least)
            g_array_index(suspects, int32_t, kept++) = rank;
    }
    g_array_set_size(suspects, kept);
    return BLAME_BEHIND;
}

/* All ranks wait, in no known circle. Every chain of waiting then ends at a call that names no
 * peer, such as MPI_Waitall. */
static enum blame blame_ends_of_chains(const struct run *run, GArray *culprits)
{
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (waits_for_unknown(run, rank))
            g_array_append_val(culprits, rank->rank);
    }
    enum blame blame = culprits->len > 0 ? narrow_by_progress(run, culprits) : BLAME_ALL;
    if (blame != BLAME_ALL && culprits->len < run->ranks->len)
        return blame;
    g_array_set_size(culprits, 0);
    for (guint i = 0; i < run->ranks->len; i++)
        g_array_append_val(culprits, ((const struct rank *)run->ranks->pdata[i])->rank);
    return BLAME_ALL;
}

struct walk {
    const struct run *run;
    GHashTable *absent; /* by a call's name: a waiting rank that is not in that call, or NULL */
};

/* A collective waits for whoever is in another call. */
static const struct rank *first_absent(struct walk *walk, const char *name)
{
    void *found = NULL;
    if (g_hash_table_lookup_extended(walk->absent, name, NULL, &found))
        return found;
    bool collective = is_collective(name);
    for (guint i = 0; collective && i < walk->run->ranks->len && found == NULL; i++) {
        struct rank *rank = walk->run->ranks->pdata[i];
        if (rank_is_waiting(rank) && strcmp(rank->open_call.name, name) != 0)
            found = rank;
    }
    g_hash_table_insert(walk->absent, (char *)name, found);
    return found;
}

/* The waiting rank that `rank` waits for, or NULL. */
static const struct rank *next_of(struct walk *walk, const struct rank *rank)
{
    const struct rank *next = first_absent(walk, rank->open_call.name);
    if (next == NULL && names_peer(walk->run, rank))
        next = run_find_rank(walk->run, rank->open_call.peer);
    return next != NULL && next->rank < walk->run->size && rank_is_waiting(next) ? next : NULL;
}

static bool find_cycle(const struct run *run, GArray *culprits)
{
    g_autoptr(GHashTable) absent = g_hash_table_new(g_str_hash, g_str_equal);
    struct walk walk = {run, absent};
    guint *reached_from = g_new0(guint, run->size);
    for (guint start = 1; start <= run->ranks->len && culprits->len == 0; start++) {
        const struct rank *rank = run->ranks->pdata[start - 1];
        if (!rank_is_waiting(rank) || rank->rank < 0 || rank->rank >= run->size)
            continue;
        for (; rank != NULL && reached_from[rank->rank] == 0; rank = next_of(&walk, rank))
            reached_from[rank->rank] = start;
        if (rank == NULL || reached_from[rank->rank] != start)
            continue;
        const struct rank *member = rank;
        do {
            g_array_append_val(culprits, member->rank);
            member = next_of(&walk, member);
        } while (member != NULL && member != rank);
    }
    g_free(reached_from);
    return culprits->len > 0;
}

/* A cycle of sends and receives is a fault whatever the other ranks do. One through a collective
 * is a guess, since its communicator is unknown, so a rank that does not wait comes before it. */
enum blame wait_graph_blame(const struct run *run, double seconds, GArray *culprits)
{
    bool cycle = find_cycle(run, culprits), certain = cycle;
    for (guint i = 0; i < culprits->len && certain; i++)
        certain = names_peer(run, run_find_rank(run, g_array_index(culprits, int32_t, i)));
    if (certain)
        return BLAME_CYCLE;
    g_autoptr(GArray) idle = g_array_new(FALSE, FALSE, sizeof(int32_t));
    enum blame blame = blame_those_not_waiting(run, run->seconds - seconds / 2, idle);
    if (blame == BLAME_ALL)
        return cycle ? BLAME_CYCLE : blame_ends_of_chains(run, culprits);
    g_array_set_size(culprits, 0);
    g_array_append_vals(culprits, idle->data, idle->len);
    return blame;
}
