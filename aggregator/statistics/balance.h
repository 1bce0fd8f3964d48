/* Load balance and the other POP efficiencies. They hang on the largest compute time of any rank,
 * and the largest of many noisy figures is too large. */
#ifndef MPIPROF_BALANCE_H
#define MPIPROF_BALANCE_H

#include "aggregator/model.h"

/* POP takes 80% as the least that is acceptable. */
#define GOOD_EFFICIENCY 0.8

/* Sets each rank's compute_seconds and dozes, and the efficiency of the run and of its executables,
 * and may_overlap. Needs samples_create(). */
void measure_balance(struct run *run);

/* The efficiencies count each rank alike. These are the core-seconds of computing that they miss
 * where the ranks with more cores computed longer; negative in the opposite case. */
double work_on_extra_cores(const GPtrArray *ranks);

/* A rank's compute_seconds with an interval that holds although the rank was picked as the most or
 * least loaded of `among`. */
struct estimate compute_seconds_of_extreme(const struct rank *rank, guint among);

#endif
