/* Finds out whether a job uses the PMU itself. */
#ifndef MPIPROF_PMU_USERS_H
#define MPIPROF_PMU_USERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process has a perf_event open, as its own PAPI would. */
bool pmu_used_by(pid_t pid);

struct pmu_tool {
    const char *command; /* the start of its process name */
    const char *name;
    bool needs_it_alone; /* it may program the registers behind the kernel's back */
};

/* The profiler under which the process runs, or NULL. */
const struct pmu_tool *pmu_tool_above(pid_t pid);

#endif
