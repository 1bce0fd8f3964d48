#include <math.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/statistics/balance.h"

#define NEARLY_FULL_EFFICIENCY 0.9
#define FAIR_EFFICIENCY 0.6
#define NOTABLE_GAP 0.05
#define WIDEST_USEFUL_INTERVAL 0.3

static bool are_executables_balanced(const struct run *run)
{
    double lost = 0;
    for (guint i = 0; i < run->executables->len; i++) {
        const struct executable *executable = run->executables->pdata[i];
        lost += (1 - executable->efficiency.load_balance.value) * executable->ranks->len;
    }
    return lost / run->ranks->len < (1 - run->efficiency.load_balance.value) / 2;
}

static const char *main_loss(const struct run *run)
{
    if (run->efficiency.load_balance.value >= run->efficiency.communication.value)
        return "communication, and the waiting in it";
    if (are_executables_balanced(run))
        return "one executable waiting for another";
    return "ranks waiting for those with more work";
}

static const char *judge_efficiency(const struct run *run, GString *text)
{
    struct estimate parallel = run->efficiency.parallel;
    if (isnan(parallel.value)) {
        g_string_append(text, run->has_mpi ? "The time in MPI was not measured."
                                           : "No MPI activity was measured.");
        return "unknown";
    }
    if (parallel.high - parallel.low > WIDEST_USEFUL_INTERVAL) {
        g_string_append_printf(text,
                               "Too short to judge: the ranks computed for %s to %s of the time.",
                               format_share(parallel.low).text, format_share(parallel.high).text);
        return "unknown";
    }
    if (run->may_overlap) {
        g_string_append_printf(text,
                               "Some thread of a rank was in MPI for about %s of the time. Others "
                               "may have computed meanwhile, so what was lost is not known.",
                               format_share(1 - parallel.value).text);
        return "unknown";
    }
    g_string_append_printf(text, "The ranks computed for %s%s of the time",
                           parallel.low < parallel.high ? "about " : "",
                           format_share(parallel.value).text);
    if (!run->complete) {
        /* A run that broke off is never called good, and a hang is not to be blamed on the network.
         */
        g_string_append(text, " that was recorded.");
        return parallel.value >= FAIR_EFFICIENCY ? "unknown" : "poor";
    }
    double efficiency = parallel.value,
           by_cores = 1 - run_core_hours_lost(run) / run_core_hours(run);
    if (fabs(by_cores - efficiency) > NOTABLE_GAP) {
        g_string_append_printf(text, ", or %s if each counts by its cores",
                               format_share(by_cores).text);
        efficiency = by_cores;
    }
    if (efficiency >= NEARLY_FULL_EFFICIENCY) {
        g_string_append(text, ": little was lost to MPI.");
        return "good";
    }
    g_string_append_printf(text, "; most of the rest went to %s.", main_loss(run));
    if (efficiency >= GOOD_EFFICIENCY)
        return "good";
    return efficiency >= FAIR_EFFICIENCY ? "fair" : "poor";
}

void describe_verdict(const struct run *run, json_t *json)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_get_number(json_object_get(json, "unfinished_ranks"), "rank_count") > 0)
        g_string_append(text, "The run did not finish. ");
    else if (!run->complete)
        g_string_append(text, "Data of some ranks is missing. ");
    const char *grade = judge_efficiency(run, text);

    json_object_set_new(json, "verdict", json_pack("{ssss}", "grade", grade, "text", text->str));
}
