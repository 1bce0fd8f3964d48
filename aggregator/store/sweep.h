/* Gives each user's jobs their upkeep, and holds the store to its cap. */
#ifndef MPIPROF_SWEEP_H
#define MPIPROF_SWEEP_H

#include "policies/policy.h"

/* Root sweeps every user's jobs, each as that user; anyone else sweeps their own. A user's work
 * that takes over `wait_seconds` goes on after the return. It logs each failure, and returns -1 if
 * there was any. */
int sweep_store(const struct policy *policy, unsigned wait_seconds);

#endif
