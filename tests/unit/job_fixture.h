/* A throwaway store with finished jobs in it, for the tests of mail and of the site's overview. */
#ifndef MPIPROF_TESTS_JOB_FIXTURE_H
#define MPIPROF_TESTS_JOB_FIXTURE_H

#include "aggregator/json.h"
#include "common/results.h"
#include "tests/unit/policy_support.h"

/* Check fixtures: they make and enter a store with one empty user folder, and remove it. */
void store_fixture_create(void);
void store_fixture_destroy(void);

#define FIXTURE_USER_FOLDER "store/ada"

/* A job of 100 s that has ended well. */
struct job_record fixture_record(uint64_t id);

/* A run of that job. `lost` is NAN for one without MPI; `finding` may be NULL. */
json_t *fixture_run(const char *application, double core_hours, double lost, const char *finding);

/* Writes a finished job whose mail is due, with the runs, which it takes over; NULL ends them.
 * Returns the results folder, which lasts until the next call. */
const char *fixture_job(const struct job_record *record, ...) G_GNUC_NULL_TERMINATED;

void fixture_write(const char *folder, const char *name, const char *text);
void fixture_remove(const char *folder, const char *name);

#endif
