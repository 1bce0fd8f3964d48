/* Load balance and the other POP efficiencies. They hang on the largest compute time of any rank,
 * and the largest of many noisy figures is too large. */
#ifndef MPIPROF_BALANCE_H
#define MPIPROF_BALANCE_H

#include "aggregator/model.h"

/* Sets each rank's compute_seconds, and the efficiency of the run and of its executables. Needs
 * samples_create(). */
void measure_balance(struct run *run);

/* A rank's compute_seconds with an interval that holds although the rank was picked as the most or
 * least loaded of `among`. */
struct estimate compute_seconds_of_extreme(const struct rank *rank, guint among);

#endif
