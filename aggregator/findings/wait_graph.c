#include "aggregator/findings/wait_graph.h"

#include <string.h>

bool rank_is_waiting(const struct rank *rank)
{
    return !rank->finished && rank->open_call.name != NULL;
}

static enum blame blame_of(const struct rank *rank)
{
    if (rank == NULL)
        return BLAME_MISSING;
    if (rank_is_waiting(rank))
        return BLAME_NOBODY;
    return rank->finished ? BLAME_FINISHED : BLAME_OUTSIDE;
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
static enum blame blame_those_not_waiting(const struct run *run, GArray *culprits)
{
    bool *named = g_new0(bool, run->size);
    bool any_named = false;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        int32_t peer = rank->open_call.peer;
        if (rank_is_waiting(rank) && names_peer(run, rank) &&
            blame_of(run_find_rank(run, peer)) != BLAME_NOBODY)
            any_named = named[peer] = true;
    }
    enum blame blame = BLAME_MISSING;
    for (; blame >= BLAME_OUTSIDE; blame--) {
        for (int32_t rank = 0; rank < run->size; rank++) {
            if ((named[rank] || !any_named) && blame_of(run_find_rank(run, rank)) == blame)
                g_array_append_val(culprits, rank);
        }
        if (culprits->len > 0)
            break;
    }
    g_free(named);
    return culprits->len > 0 ? blame : BLAME_NOBODY;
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
enum blame wait_graph_blame(const struct run *run, GArray *culprits)
{
    bool cycle = find_cycle(run, culprits), certain = cycle;
    for (guint i = 0; i < culprits->len && certain; i++)
        certain = names_peer(run, run_find_rank(run, g_array_index(culprits, int32_t, i)));
    if (certain)
        return BLAME_CYCLE;
    g_autoptr(GArray) idle = g_array_new(FALSE, FALSE, sizeof(int32_t));
    enum blame blame = blame_those_not_waiting(run, idle);
    if (blame == BLAME_NOBODY)
        return cycle ? BLAME_CYCLE : BLAME_NOBODY;
    g_array_set_size(culprits, 0);
    g_array_append_vals(culprits, idle->data, idle->len);
    return blame;
}
