#include "sampler/collector/counters/diagnosis.h"

#include <unistd.h>

#include "sampler/collector/counters/counter_plan.h"
#include "sampler/collector/counters/event_files.h"
#include "sampler/collector/counters/meter.h"

static enum counter_health judge(const struct event_set *set, struct error *state,
                                 struct error *mend)
{
    struct counter_counts counts;
    struct meter *meter = meter_open(set, getpid(), 1U << EVENT_CORE);
    meter_read(meter, &counts);
    const char *problem = set->problem != NULL ? set->problem : meter_problem(meter);
    enum counter_health health = problem != NULL ? COUNTERS_SOFTWARE_ONLY : COUNTERS_WORK;
    if (problem != NULL) {
        error_set(state, "%s: software counters only, because %s", set->processor, problem);
        error_set(mend, "run this on a compute node; there, set kernel.perf_event_paranoid to 2, "
                        "and give a virtual machine a virtual PMU");
    } else {
        error_set(state, "%s: %d events in %u groups, through %s%s", set->processor,
                  __builtin_popcountll(event_set_select(set, EVENT_CORE)), set->group_count,
                  counts.backend == COUNTED_BY_PAPI ? "PAPI" : "perf_event",
                  g_str_equal(set->file, EVENT_FILE_GENERIC)
                      ? "; an event file for this processor would add FLOP/s and bandwidth"
                      : "");
    }
    meter_close(meter);
    return health;
}

enum counter_health counters_diagnose(struct error *state, struct error *mend)
{
    struct processor processor = processor_read(CPUINFO_PATH);
    struct event_set *set = event_set_load(&processor, "", state);
    if (set == NULL) {
        error_set(mend, "correct or reinstall the event files; `mpiprof counters` checks them");
        return COUNTERS_BROKEN;
    }
    counter_plan_by_trial(set, true);
    enum counter_health health = judge(set, state, mend);
    event_set_destroy(set);
    return health;
}
