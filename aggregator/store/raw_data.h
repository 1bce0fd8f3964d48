/* A job's bundles and traces as a whole. Call all this under the job's lock, but for the query. */
#ifndef MPIPROF_RAW_DATA_H
#define MPIPROF_RAW_DATA_H

#include "common/results.h"

/* Above this many files of a kind, raw_data_merge() makes them one. */
#define RAW_DATA_MAX_FILES 4

/* A text that changes whenever the report would: take it before aggregating, and give it to
 * raw_data_mark_reported() afterwards. The caller frees it. */
char *raw_data_stamp(const char *results);
int raw_data_mark_reported(const char *results, const char *stamp, struct error *error);

/* Whether there is no report, or one that later data or the job's end has overtaken. */
bool raw_data_is_unreported(const char *results);

/* Joins the nodes' files into nodes/all.bundle and nodes/all.trace. No node may be writing. */
int raw_data_merge(const char *results, struct error *error);

/* Completes a merge that was killed. */
int raw_data_recover(const char *results, struct error *error);

/* Removes the data, and keeps the report as it is from then on. */
int raw_data_expire(const char *results, struct error *error);

#endif
