/* From a results folder's bundles to its report.json.zst. */
#ifndef MPIPROF_AGGREGATE_H
#define MPIPROF_AGGREGATE_H

#include <jansson.h>

#include "common/error.h"

/* Writes RESULTS/report.json.zst, by an atomic rename. Locking, report.html, the index and the
 * mail are the caller's.
 *
 * `job` (borrowed; may be NULL) is copied into the document's `job`: id, name, user, state, and
 * whatever else readers should see; its `problems` are added to. `missing_nodes` (NULL, or ended
 * by NULL) are the hosts that never said that they were done: they make the job incomplete,
 * whatever they did deliver.
 *
 * Damaged bundles give a report that is marked as partial. With no bundle at all, a report that
 * was made from some stays. Else the report has no runs; or, if `missing_nodes` is NULL, it fails.
 */
int aggregate(const char *results, json_t *job, const char *const *missing_nodes,
              struct error *error);

#endif
