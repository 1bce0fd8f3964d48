/* When the run was killed, no rank had got anywhere for much longer than its calls ever took. */
#include "aggregator/findings/hang_words.h"
#include "aggregator/findings/rules.h"
#include "aggregator/symbols.h"

#define SHORTEST_SECONDS 1.0
#define LONG_ENOUGH_SECONDS 600
#define TIMES_THE_USUAL 3

/* The share of the run that it must last, unless it is LONG_ENOUGH_SECONDS. A rank outside MPI may
 * just be busy with a long step, so that takes more. */
#define SHARE_IF_ALL_WAIT 0.1
#define SHARE_IF_SOME_COMPUTE 0.5

/* The mean time from one such call to the next, before it stuck. */
static double usual_seconds(const struct rank *rank, double stuck)
{
    uint64_t count = rank_open_call_count(rank);
    return count > 2 ? (rank->seconds - stuck) / (double)(count - 1) : 0;
}

/* For how long all ranks were stuck, or 0 if that is no hang. */
static double hang_seconds(const struct facts *facts)
{
    const struct run *run = facts->run;
    double stuck = INFINITY, usual = INFINITY, share = SHARE_IF_ALL_WAIT;
    bool some_wait = false;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        double own = rank_stuck_seconds(rank);
        if (rank->finished || isnan(own))
            continue;
        /* One that died early is stuck for as long as the others went on. */
        stuck =
            fmin(stuck, own + (rank_is_waiting(rank) ? 0 : fmax(0, run->seconds - rank->seconds)));
        if (rank_is_waiting(rank))
            usual = fmin(usual, usual_seconds(rank, own));
        else
            share = SHARE_IF_SOME_COMPUTE;
        some_wait |= rank_is_waiting(rank);
    }
    double needed = CLAMP(share * run->seconds, SHORTEST_SECONDS, LONG_ENOUGH_SECONDS);
    needed = fmax(needed, TIMES_THE_USUAL * fmax(usual, facts->longest_call_seconds));
    return some_wait && stuck >= needed ? stuck : 0;
}

static bool has_looped(const struct rank *rank)
{
    for (guint i = 0; i < rank->call_count; i++) {
        if (rank->calls[i].count >= CALLS_OF_A_LOOP)
            return true;
    }
    return false;
}

/* Ranks that compute can only be late by the measure of earlier steps. */
static bool is_in_first_steps(const struct facts *facts, const GArray *outside)
{
    const struct run *run = facts->run;
    guint awake = 0, beginners = 0;
    for (guint i = 0; i < outside->len; i++) {
        const struct rank *rank = run_find_rank(run, g_array_index(outside, int32_t, i));
        if (rank_was_asleep(facts, rank))
            continue;
        awake++;
        beginners += !has_looped(rank);
    }
    /* Their manager has made a call for each of them. */
    if (2 * beginners > run->ranks->len)
        return true;
    for (guint i = 0; i < run->ranks->len; i++) {
        if (rank_open_call_count(run->ranks->pdata[i]) >= CALLS_OF_A_LOOP)
            return false;
    }
    return awake > 0;
}

static const char *what_happened(enum blame blame, const struct rank *first)
{
    if (blame == BLAME_CYCLE)
        return "was deadlocked";
    bool may_progress = blame == BLAME_OUTSIDE || (first != NULL && rank_is_in_file_access(first));
    return may_progress ? "may have hung" : "hung";
}

/* The finding's place is where the first culprit stood, if it has one. */
static void point_at(struct finding *finding, const struct rank *rank)
{
    const struct place *place = rank != NULL && !rank->finished ? rank->open_call.place : NULL;
    if (place == NULL)
        return;
    finding->call = rank->open_call.name;
    finding->function = place->frames[0].function;
    finding->file = place->frames[0].file;
    finding->line = place->frames[0].line;
}

/* The end of the trace, on a rank that was stuck in a call then. */
static json_t *last_moment(const struct facts *facts, double seconds)
{
    const json_t *trace = json_object_get(facts->json, "trace");
    double end = json_get_number(trace, "end");
    /* The collector sees the end of the trace and that of the ranks at different instants. */
    bool to_the_end = end >= facts->run->seconds - seconds / 2;
    double hang_start = fmax(end, facts->run->seconds) - seconds;
    for (guint i = 0; i < facts->run->ranks->len && to_the_end; i++) {
        const struct rank *rank = facts->run->ranks->pdata[i];
        if (rank_is_waiting(rank) && rank_is_sampled(rank))
            return json_pack("{si sf sf}", "rank", (int)rank->rank, "start",
                             fmax(json_get_number(trace, "start"), hang_start), "end", end);
    }
    return NULL;
}

struct finding *find_hang(const struct facts *facts)
{
    const struct run *run = facts->run;
    double seconds = run->complete || run->size < 1 ? 0 : hang_seconds(facts);
    if (seconds == 0)
        return NULL;
    g_autoptr(GArray) culprits = ranks_create();
    enum blame blame = wait_graph_blame(run, seconds, culprits);
    if (culprits->len == 0 || (blame == BLAME_OUTSIDE && is_in_first_steps(facts, culprits)))
        return NULL;
    const struct rank *first = run_find_rank(run, g_array_index(culprits, int32_t, 0));
    struct finding *finding = finding_create(
        "The job %s for its last %s", what_happened(blame, first), format_seconds(seconds).text);
    hang_say_groups(finding, run);
    hang_say_blame(finding, facts, blame, culprits);
    point_at(finding, first);
    finding_set_ranks(finding, culprits);
    finding_set_share(finding, facts, seconds / run->seconds);
    finding_add_evidence(finding, "seconds", seconds);
    finding->moment = last_moment(facts, seconds);
    return finding;
}
