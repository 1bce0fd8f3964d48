/* One executable's sampled ranks, and what is known of the ranks that they stand for. Executables
 * are estimated apart: a coupler's ranks say nothing of a solver's. */
#ifndef MPIPROF_SAMPLE_H
#define MPIPROF_SAMPLE_H

#include "aggregator/statistics/time_tally.h"

/* One call, or all MPI together. For the latter, a rank counts as one call. */
struct call_total {
    uint64_t count;
    struct estimate seconds;
    enum time_basis basis;

    double sampled_count;
    double rest_count; /* of the watched ranks */
    struct estimate rest_seconds;
};

struct sample {
    GPtrArray *ranks; /* those with timings, ascending */
    guint all_mpi;    /* the last index of `totals`; the others are bundle_call_index() */
    struct call_total totals[];
};

/* Finds which sampled ranks were drawn at random, and sets each executable's `sample` and the
 * mpi_seconds of the run and its executables. Needs measure_rank_times(). */
void samples_create(struct run *run);
void samples_destroy(struct run *run);

#endif
