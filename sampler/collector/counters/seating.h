/* How the ranks of a node sit on its cores. */
#ifndef MPIPROF_SEATING_H
#define MPIPROF_SEATING_H

#include "sampler/collector/counters/counter_records.h"
#include "sampler/collector/counters/cpu_map.h"

struct seat {
    struct cpu_set cpus, cores;
    unsigned busy_threads;
    uint32_t step_id;
};

/* Sets node_cores and allocated_cores, given the step's cpuset, and Slurm's count of CPUs or 0. */
void seating_count_cores(struct cpu_map *map, const struct cpu_set *allowed, unsigned slurm_cpus,
                         struct placement_figures *figures);

/* Sets the crowd of `own`, which is one of the `seats`, and raises the node's peaks. */
void seating_judge(const struct seat *own, const struct seat *const *seats, unsigned count,
                   struct placement_figures *figures);

#endif
