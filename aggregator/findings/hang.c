/* When the run was killed, no rank had got anywhere for much longer than its calls ever took. */
#include "aggregator/findings/rules.h"
#include "aggregator/findings/wait_graph.h"
#include "aggregator/symbols.h"

#define SHORTEST_SECONDS 1.0
#define LONG_ENOUGH_SECONDS 600
#define TIMES_THE_USUAL 3

/* The share of the run that it must last, unless it is LONG_ENOUGH_SECONDS. A rank outside MPI may
 * just be busy with a long step, so that takes more. */
#define SHARE_IF_ALL_WAIT 0.1
#define SHARE_IF_SOME_COMPUTE 0.5

#define GROUPS_LISTED 16
#define GROUPS_SAID 3
#define CYCLE_SAID 6

struct group {
    const struct rank *first;
    GArray *ranks;
    double seconds; /* the least of its ranks */
};

/* NAN if unknown. */
static double stuck_seconds(const struct rank *rank)
{
    /* Another thread may still move while the one with the open call is stuck. */
    return !isnan(rank->idle_seconds) || !rank_is_waiting(rank) ? rank->idle_seconds
                                                                : rank->open_call.seconds;
}

/* The mean time from one such call to the next, before it stuck. */
static double usual_seconds(const struct rank *rank, double stuck)
{
    for (guint i = 0; i < rank->call_count && rank_is_waiting(rank); i++) {
        const struct rank_call *call = &rank->calls[i];
        if (call->count > 2 &&
            g_str_equal(rank->run->job->calls[call->call]->name, rank->open_call.name))
            return (rank->seconds - stuck) / (double)(call->count - 1);
    }
    return 0;
}

/* For how long all ranks were stuck, or 0 if that is no hang. */
static double hang_seconds(const struct facts *facts)
{
    const struct run *run = facts->run;
    double stuck = INFINITY, usual = INFINITY, share = SHARE_IF_ALL_WAIT;
    bool some_wait = false;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        double own = stuck_seconds(rank);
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

static guint hash_position(const void *key)
{
    const struct open_call *open = &((const struct rank *)key)->open_call;
    return g_direct_hash(open->place) ^ (open->name != NULL ? g_str_hash(open->name) : 0);
}

static gboolean same_position(const void *left, const void *right)
{
    const struct open_call *a = &((const struct rank *)left)->open_call;
    const struct open_call *b = &((const struct rank *)right)->open_call;
    return a->place == b->place && g_strcmp0(a->name, b->name) == 0;
}

static void group_destroy(void *data)
{
    g_array_unref(((struct group *)data)->ranks);
    g_free(data);
}

static int largest_first(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    return a->ranks->len != b->ranks->len ? (int)b->ranks->len - (int)a->ranks->len
                                          : a->first->rank - b->first->rank;
}

static GPtrArray *group_ranks(const struct run *run)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_destroy);
    g_autoptr(GHashTable) by_position = g_hash_table_new(hash_position, same_position);
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        if (rank->finished)
            continue;
        struct group *group = g_hash_table_lookup(by_position, rank);
        if (group == NULL) {
            group = g_new(struct group, 1);
            *group = (struct group){rank, ranks_create(), NAN};
            g_hash_table_insert(by_position, rank, group);
            g_ptr_array_add(groups, group);
        }
        g_array_append_val(group->ranks, rank->rank);
        group->seconds = fmin(group->seconds, stuck_seconds(rank));
    }
    g_ptr_array_sort(groups, largest_first);
    return groups;
}

static json_t *describe_group(const struct group *group)
{
    json_t *json = json_pack(
        "{so si so so}", "ranks", ranks_as_json(group->ranks), "rank_count", (int)group->ranks->len,
        "call", json_text(group->first->open_call.name), "seconds", json_figure(group->seconds));
    json_set_place(json, group->first->open_call.place);
    return json;
}

static void say_group(struct finding *finding, const struct group *group, const json_t *json)
{
    const struct open_call *open = &group->first->open_call;
    g_autofree char *place = open->place != NULL ? format_place(json) : NULL;
    const char *joint = open->name != NULL ? " in " : " since a call in ";
    finding_say(finding, "%s: %s%s%s%s for %s.",
                ranks_in_words(group->ranks, group->ranks->len, true).text,
                open->polling ? "polling with " : "",
                open->name != NULL ? open->name : "outside MPI", place != NULL ? joint : "",
                place != NULL ? place : "", format_seconds(group->seconds).text);
}

static void say_groups(struct finding *finding, const struct run *run)
{
    g_autoptr(GPtrArray) groups = group_ranks(run);
    json_t *listed = json_array();
    for (guint i = 0; i < MIN(groups->len, GROUPS_LISTED); i++) {
        json_array_append_new(listed, describe_group(groups->pdata[i]));
        if (i < GROUPS_SAID)
            say_group(finding, groups->pdata[i], json_array_get(listed, i));
    }
    if (groups->len > GROUPS_SAID)
        finding_say(finding, "Other ranks stood in %u more places.", groups->len - GROUPS_SAID);
    json_object_set_new(finding->evidence, "groups", listed);
    finding_set_place(finding, json_array_get(listed, 0));
}

static void say_cycle(struct finding *finding, const GArray *cycle)
{
    g_autoptr(GString) chain = g_string_new(NULL);
    for (guint i = 0; i < MIN(cycle->len, CYCLE_SAID); i++)
        g_string_append_printf(chain, "%d -> ", g_array_index(cycle, int32_t, i));
    finding_say(finding, "They wait in a circle: %s%s%d.", chain->str,
                cycle->len > CYCLE_SAID ? "... -> " : "", g_array_index(cycle, int32_t, 0));
    finding_advise(finding, "Make these ranks call MPI in matching order. For an exchange, use "
                            "MPI_Sendrecv, or post MPI_Irecv before sending.");
    json_object_set_new(finding->evidence, "cycle", ranks_as_json(cycle));
}

static void say_blame(struct finding *finding, enum blame blame, const GArray *culprits)
{
    struct rank_words who = ranks_in_words(culprits, culprits->len, false);
    switch (blame) {
    case BLAME_CYCLE:
        say_cycle(finding, culprits);
        break;
    case BLAME_OUTSIDE:
        finding_say(finding, "The others wait for %s.", who.text);
        finding_advise(finding,
                       "Look for an endless loop, a blocked file access or a crash there: mpiprof "
                       "report --rank %d shows where it computed.",
                       g_array_index(culprits, int32_t, 0));
        break;
    case BLAME_FINISHED:
        finding_say(finding, "They wait for %s, which had gone on to MPI_Finalize.", who.text);
        finding_advise(finding,
                       "Find the branch or early exit by which %s skips the matching call.",
                       who.text);
        break;
    case BLAME_MISSING:
        finding_say(finding, "They may wait for %s, from which no data came.", who.text);
        finding_advise(finding, "Ask the administrators whether a node of the job failed.");
        break;
    case BLAME_NOBODY:
        finding_advise(finding, "Check that every send and receive has its match, in peer, tag and "
                                "communicator: --mpiprof=full,echo prints each call as it starts.");
        break;
    }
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
    bool to_the_end = end >= facts->run->seconds;
    for (guint i = 0; i < facts->run->ranks->len && to_the_end; i++) {
        const struct rank *rank = facts->run->ranks->pdata[i];
        if (rank_is_waiting(rank) && rank_is_sampled(rank))
            return json_pack("{si sf sf}", "rank", (int)rank->rank, "start",
                             fmax(json_get_number(trace, "start"), end - seconds), "end", end);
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
    enum blame blame = wait_graph_blame(run, culprits);
    struct finding *finding = finding_create("The job %s for its last %s",
                                             blame == BLAME_CYCLE ? "was deadlocked" : "hung",
                                             format_seconds(seconds).text);
    say_groups(finding, run);
    say_blame(finding, blame, culprits);
    if (culprits->len > 0)
        point_at(finding, run_find_rank(run, g_array_index(culprits, int32_t, 0)));
    for (guint i = 0; blame == BLAME_NOBODY && i < run->ranks->len; i++)
        g_array_append_val(culprits, ((const struct rank *)run->ranks->pdata[i])->rank);
    finding_set_ranks(finding, culprits);
    finding_set_share(finding, facts, seconds / run->seconds);
    finding_add_evidence(finding, "seconds", seconds);
    finding->moment = last_moment(facts, seconds);
    return finding;
}
