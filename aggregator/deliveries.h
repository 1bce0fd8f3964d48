/* How many processes each node has delivered. Each report hands this on to the next, since a
 * bundle that was removed whole leaves no other sign. */
#ifndef MPIPROF_DELIVERIES_H
#define MPIPROF_DELIVERIES_H

#include <jansson.h>
#include <stdbool.h>

#include "aggregator/model.h"

#define DELIVERIES_KEY "delivered"

/* Adds to the job's problems if its bundles lack what the report in its folder knows of. Returns
 * the counts for the next report, which never fall. */
json_t *deliveries_check(struct job *job);

/* Whether that folder has a report that knows of any. */
bool deliveries_were_reported(const char *results);

#endif
