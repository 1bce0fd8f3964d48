/* What the store forgets. A job that is kept, write-protected, unfinished or still owes a mail is
 * never touched, and of one that dir=PATH put elsewhere only the link goes. Call all this as the
 * jobs' user. */
#ifndef MPIPROF_RETENTION_H
#define MPIPROF_RETENTION_H

#include "policies/policy.h"

/* Seconds since the job was finished. For one that never can be, because its record is damaged,
 * since the folder changed. Else -1, also for a folder that the user may have made. */
double retention_age(const char *results);

/* Removes a job, or just its raw data, if it is that old. Returns 1 if the job is gone. */
int retention_expire(const char *results, const struct retention_policy *policy,
                     struct error *error);

/* Frees `bytes` or more, as far as it can: first raw data, then whole jobs, the oldest first.
 * No job goes for the sake of raw data that is in use and can go later: `deferred` is its size. */
int retention_free(char *const *jobs, uint64_t bytes, uint64_t *deferred, struct error *error);

/* The most that any user may hold for all to fit into `cap`. So those who hold most give way, and
 * nobody can push out the results of a user who holds less. Sorts `held`. */
uint64_t retention_fair_share(uint64_t *held, size_t users, uint64_t cap);

#endif
