/* What the jobs' own nodes could not do, for the calling user's jobs. */
#ifndef MPIPROF_UPKEEP_H
#define MPIPROF_UPKEEP_H

#include "policies/policy.h"

/* Finishes one job that store_resolve() gave, if Slurm says that it has ended. */
int upkeep_job(char *results, const struct policy *policy, struct error *error);

/* Finishes, mails and expires the jobs in one STORE/USER. It logs each failure and goes on. */
int upkeep_folder(const char *user_folder, const struct policy *policy, struct error *error);

#endif
