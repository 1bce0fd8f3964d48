/* Each rank's time in MPI: timed where it can be, else from looks, less their bias. */
#ifndef MPIPROF_RANK_TIME_H
#define MPIPROF_RANK_TIME_H

#include "aggregator/model.h"

/* Sets run.look_bias, and each rank's mpi_seconds, mpi_variance and calls[].seconds. */
void measure_rank_times(struct run *run);

/* A rank's mpi_seconds, within `z` standard errors. */
struct estimate rank_mpi_seconds(const struct rank *rank, double z);

/* The true share that the looks would read as `share`. */
double unbiased_share(const struct look_bias *bias, double share);

#endif
