/* What `mpiprof doctor` says about counters. */
#ifndef MPIPROF_COUNTER_DIAGNOSIS_H
#define MPIPROF_COUNTER_DIAGNOSIS_H

#include "common/error.h"

enum counter_health {
    COUNTERS_WORK,
    COUNTERS_SOFTWARE_ONLY, /* no PMU, or the kernel forbids it: jobs are still profiled */
    COUNTERS_BROKEN,        /* event files are missing or wrong */
};

/* Tries the counters of this machine as the calling user. `state` always gets a sentence, and
 * `mend` gets one unless they work. */
enum counter_health counters_diagnose(struct error *state, struct error *mend);

#endif
