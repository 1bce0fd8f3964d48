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

static struct cpu_set cores_of_step(uint32_t step_id, const struct seat *const *seats,
                                    unsigned count)
{
    struct cpu_set cores = {0};
    for (unsigned i = 0; i < count; i++) {
        if (seats[i]->step_id == step_id)
            cpu_set_add_all(&cores, &seats[i]->cores);
    }
    return cores;
}

void seating_judge(const struct seat *own, const struct seat *const *seats, unsigned count,
                   struct placement_figures *figures)
{
    const struct cpu_set of_step = cores_of_step(own->step_id, seats, count);
    struct cpu_set covered = of_step, crowd_cpus = {0};
    unsigned node_threads = 0;
    figures->crowd_ranks = figures->crowd_threads = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct seat *seat = seats[i];
        if (seat->step_id != own->step_id) {
            /* A step on other cores has an allocation of its own. */
            if (!cpu_set_overlaps(&of_step, &seat->cores))
                continue;
            cpu_set_add_all(&covered, &seat->cores);
        }
        node_threads += seat->busy_threads;
        if (cpu_set_includes(&own->cores, &seat->cores)) {
            figures->crowd_ranks++;
            figures->crowd_threads += seat->busy_threads;
            cpu_set_add_all(&crowd_cpus, &seat->cpus);
        }
    }
    figures->crowd_cpus = cpu_set_count(&crowd_cpus);
    figures->covered_cores = MAX(figures->covered_cores, cpu_set_count(&covered));
    figures->node_threads = MAX(figures->node_threads, node_threads);
}
