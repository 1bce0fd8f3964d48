#include "sampler/collector/counters/seating.h"

void seating_find_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus, hwloc_bitmap_t cores)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    hwloc_bitmap_zero(cores);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_covering_cpuset_by_depth(topology, cpus, depth, core)) != NULL;)
        hwloc_bitmap_set(cores, core->logical_index);
}

void seating_find_numa_nodes(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                             hwloc_bitmap_t nodes)
{
    hwloc_bitmap_t unclaimed = hwloc_bitmap_dup(cpus);
    hwloc_bitmap_zero(nodes);
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != NULL;) {
        if (hwloc_bitmap_intersects(node->cpuset, unclaimed))
            hwloc_bitmap_set(nodes, node->os_index);
        hwloc_bitmap_andnot(unclaimed, unclaimed, node->cpuset);
    }
    hwloc_bitmap_free(unclaimed);
}

void seating_count_cores(hwloc_topology_t topology, unsigned slurm_cpus,
                         struct placement_figures *figures)
{
    hwloc_const_bitmap_t allowed = hwloc_topology_get_allowed_cpuset(topology);
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    seating_find_cores(topology, allowed, cores);
    figures->node_cores = hwloc_bitmap_weight(cores);
    hwloc_bitmap_free(cores);
    /* Slurm's CPUs may be cores or hardware threads. Taking them for threads blames nobody wrongly.
     */
    uint64_t cpus = MAX(hwloc_bitmap_weight(allowed), 1);
    figures->allocated_cores = (MIN(slurm_cpus, cpus) * figures->node_cores + cpus - 1) / cpus;
}

void seating_judge(const struct seat *own, const struct seat *const *seats, unsigned count,
                   struct placement_figures *figures)
{
    hwloc_bitmap_t covered = hwloc_bitmap_alloc();
    unsigned node_threads = 0;
    figures->crowd_ranks = figures->crowd_threads = 0;
    for (unsigned i = 0; i < count; i++) {
        hwloc_bitmap_or(covered, covered, seats[i]->cores);
        node_threads += seats[i]->busy_threads;
        if (hwloc_bitmap_isincluded(seats[i]->cores, own->cores)) {
            figures->crowd_ranks++;
            figures->crowd_threads += seats[i]->busy_threads;
        }
    }
    figures->covered_cores = MAX(figures->covered_cores, (unsigned)hwloc_bitmap_weight(covered));
    figures->node_threads = MAX(figures->node_threads, node_threads);
    hwloc_bitmap_free(covered);
}
