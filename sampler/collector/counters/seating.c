#include "sampler/collector/counters/seating.h"

void seating_count_cores(struct cpu_map *map, const struct cpu_set *allowed, unsigned slurm_cpus,
                         struct placement_figures *figures)
{
    struct cpu_set cores = cpu_map_cores(map, allowed);
    figures->node_cores = cpu_set_count(&cores);
    /* Slurm's CPUs may be cores or hardware threads. Taking them for threads blames nobody wrongly.
     */
    uint64_t cpus = MAX(cpu_set_count(allowed), 1);
    figures->allocated_cores = (MIN(slurm_cpus, cpus) * figures->node_cores + cpus - 1) / cpus;
}

void seating_judge(const struct seat *own, const struct seat *const *seats, unsigned count,
                   struct placement_figures *figures)
{
    struct cpu_set covered = {0};
    unsigned node_threads = 0;
    figures->crowd_ranks = figures->crowd_threads = 0;
    for (unsigned i = 0; i < count; i++) {
        cpu_set_add_all(&covered, &seats[i]->cores);
        node_threads += seats[i]->busy_threads;
        if (cpu_set_includes(&own->cores, &seats[i]->cores)) {
            figures->crowd_ranks++;
            figures->crowd_threads += seats[i]->busy_threads;
        }
    }
    figures->covered_cores = MAX(figures->covered_cores, cpu_set_count(&covered));
    figures->node_threads = MAX(figures->node_threads, node_threads);
}
