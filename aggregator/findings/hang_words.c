#include "aggregator/findings/hang_words.h"

#include "aggregator/findings/rules.h"
#include "aggregator/stances.h"

#define GROUPS_LISTED 16
#define GROUPS_SAID 3
#define CYCLE_SAID 6

#define ECHO_ADVICE "--mpiprof=full,echo prints each call as it starts."

static bool is_unfinished(const struct rank *rank)
{
    return !rank->finished;
}

static double least_stuck_seconds(const struct stance *group)
{
    double seconds = NAN;
    for (guint i = 0; i < group->members->len; i++)
        seconds = fmin(seconds, rank_stuck_seconds(group->members->pdata[i]));
    return seconds;
}

static json_t *describe_group(const struct stance *group)
{
    json_t *json = json_pack("{so si so so}", "ranks", ranks_as_json(group->ranks), "rank_count",
                             (int)group->ranks->len, "call", json_text(group->call->name),
                             "seconds", json_figure(least_stuck_seconds(group)));
    json_set_place(json, group->call->place);
    return json;
}

static void say_group(struct finding *finding, const struct stance *group, const json_t *json)
{
    const struct open_call *open = group->call;
    g_autofree char *place = open->place != NULL ? format_place(json) : NULL;
    const char *joint = open->name != NULL ? " in " : " since a call in ";
    finding_say(finding, "%s: %s%s%s%s for %s.",
                ranks_in_words(group->ranks, group->ranks->len, true).text,
                open->polling ? "polling with " : "",
                open->name != NULL ? open->name : "outside MPI", place != NULL ? joint : "",
                place != NULL ? place : "", format_seconds(least_stuck_seconds(group)).text);
}

void hang_say_groups(struct finding *finding, const struct run *run)
{
    g_autoptr(GPtrArray) groups = stances_of(run, is_unfinished);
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

static void say_outside(struct finding *finding, const struct facts *facts, const GArray *culprits,
                        const struct rank *first)
{
    finding_say(finding, "The others wait for %s.",
                ranks_in_words(culprits, culprits->len, false).text);
    if (rank_was_asleep(facts, first)) {
        finding_say(finding, "Rank %d used next to no CPU time.", first->rank);
        finding_advise(finding,
                       "Look at what rank %d does after its last MPI call: it sleeps, or waits for "
                       "a file, a lock, a device or standard input.",
                       first->rank);
        return;
    }
    finding_say(finding, "That is far longer than earlier steps took, but a long step and an "
                         "endless loop look alike.");
    finding_advise(finding, "If that step can take so long, ask for more time.");
    if (rank_is_sampled(first))
        finding_advise(finding, "If not, mpiprof report --rank %d shows where it computed.",
                       first->rank);
    else
        finding_advise(finding,
                       "If not, run again with --mpiprof=ranks=%d to see where it computes.",
                       first->rank);
}

static void say_stuck(struct finding *finding, enum blame blame, const char *who,
                      const struct rank *first)
{
    const char *call = first->open_call.name;
    double count = (double)rank_open_call_count(first);
    if (blame == BLAME_BEHIND)
        finding_say(finding, "It began with %s, the furthest behind: in call number %s of %s.", who,
                    format_count(count).text, call);
    else
        finding_say(finding, "The others wait for %s, stuck in %s.", who, call);
    if (blame == BLAME_AHEAD) {
        finding_say(finding, "It is in call number %s of that routine, one more than they made.",
                    format_count(count).text);
        finding_advise(finding,
                       "Find the branch by which %s skipped the call that the others are in.", who);
    } else if (rank_is_in_file_access(first)) {
        finding_advise(finding, "If that file access can take so long, ask for more time. If not, "
                                "check that all ranks make it, and that the file system answers.");
    } else {
        finding_advise(finding,
                       "Check that what rank %d sends and receives there has its match, in peer, "
                       "tag and communicator: " ECHO_ADVICE,
                       first->rank);
    }
}

void hang_say_blame(struct finding *finding, const struct facts *facts, enum blame blame,
                    const GArray *culprits)
{
    struct rank_words who = ranks_in_words(culprits, culprits->len, false);
    const struct rank *first = run_find_rank(facts->run, g_array_index(culprits, int32_t, 0));
    switch (blame) {
    case BLAME_CYCLE:
        say_cycle(finding, culprits);
        break;
    case BLAME_STUCK:
    case BLAME_BEHIND:
    case BLAME_AHEAD:
        say_stuck(finding, blame, who.text, first);
        break;
    case BLAME_OUTSIDE:
        say_outside(finding, facts, culprits, first);
        break;
    case BLAME_DEAD:
        finding_say(finding, "They wait for %s, which had ended without MPI_Finalize.", who.text);
        finding_advise(finding,
                       "Look in the job's output for why rank %d ended, %s into the run. srun "
                       "--kill-on-bad-exit ends such a job at once.",
                       first->rank, format_seconds(first->seconds).text);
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
    case BLAME_ALL:
        finding_say(finding, "No rank was outside MPI, so they wait for each other.");
        finding_advise(finding, "Check that each rank sends before it waits, and that peers, tags "
                                "and communicators match: " ECHO_ADVICE);
        break;
    }
}
