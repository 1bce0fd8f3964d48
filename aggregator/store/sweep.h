/* Does what the jobs' own nodes could not, and makes the store forget. */
#ifndef MPIPROF_SWEEP_H
#define MPIPROF_SWEEP_H

#include "policies/policy.h"

/* Root sweeps every user's jobs, each as that user; anyone else sweeps their own. It goes on after
 * a failure, logs each, and returns -1 if there was any. */
int sweep_store(const struct policy *policy);

/* Finishes one job of the caller's, if Slurm says that it has ended. */
int sweep_job(char *results, const struct policy *policy, struct error *error);

#endif
