/* How the ranks of a node sit on its cores. */
#ifndef MPIPROF_SEATING_H
#define MPIPROF_SEATING_H

#include "sampler/collector/counters/counter_records.h"

struct seat {
    hwloc_bitmap_t cores; /* by hwloc's logical index */
    unsigned busy_threads;
};

/* Sets `cores` to those that hold any of `cpus`. */
void seating_find_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, hwloc_bitmap_t cores);

/* Sets `nodes` to the NUMA nodes of `cpus`, by the kernel's numbers. Of several with the same CPUs,
 * as high-bandwidth memory makes them, only the first counts. */
void seating_find_numa_nodes(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                             hwloc_bitmap_t nodes);

/* Sets node_cores and allocated_cores, given Slurm's count of CPUs or 0. */
void seating_count_cores(hwloc_topology_t topology, unsigned slurm_cpus,
                         struct placement_figures *figures);

/* Sets the crowd of `own`, which is one of the `seats`, and raises the node's peaks. */
void seating_judge(const struct seat *own, const struct seat *const *seats, unsigned count,
                   struct placement_figures *figures);

#endif
