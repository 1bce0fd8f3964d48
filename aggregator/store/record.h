/* The job record as a report shows it, and what stands in for one that is damaged. */
#ifndef MPIPROF_STORE_RECORD_H
#define MPIPROF_STORE_RECORD_H

#include <jansson.h>

#include "common/job_record.h"

#define RECORD_STANDS_IN 1

/* Like job_record_read(), but a job that has data does not fail for a cut or altered record. The
 * result is then RECORD_STANDS_IN, and `error` tells of the damage. `record` has what an earlier
 * report says of the job, if there is one, and else the state UNKNOWN. Never write it back. */
int record_read_or_recover(const char *results, struct job_record *record, struct error *error);

/* The members of a report's `job`. */
json_t *record_as_json(const struct job_record *record);

#endif
