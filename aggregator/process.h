/* What the aggregator's own files know of a rank beyond the model. */
#ifndef MPIPROF_PROCESS_H
#define MPIPROF_PROCESS_H

#include "aggregator/model.h"

/* A process in a bundle. It is a rank of the model once `rank.run` is set. */
struct process {
    struct rank rank;
    uint64_t world_key;
    const char *executable, *library, *plan;
    double started; /* seconds since 1970 */
    int32_t size, launcher_rank, launcher_size;
    uint32_t step_id;
    uint32_t lanes;
    uint32_t peers_on_node; /* with itself: its run's ranks there, sampled or watched as it is */
    uint8_t abi, watch, end;
    bool damaged; /* one of its records could not be read */
    bool merged;  /* its figures have been read */
    float paused_seconds;
    float init_seconds, finalize_seconds; /* NAN if it never made the call */
    float noise_variance; /* the part of mpi_variance from its own looks; 0 if timed */
};

static inline bool rank_has_mpi(const struct rank *rank)
{
    return rank->state >= RANK_RUNNING;
}

/* Fills job->runs from job->processes, as runs.h describes. */
void group_into_runs(struct job *job);

#endif
