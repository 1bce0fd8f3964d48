/* The parts of a run in the report document: see docs/report-format.md. Each adds its keys to the
 * run's JSON object. */
#ifndef MPIPROF_DOCUMENT_H
#define MPIPROF_DOCUMENT_H

#include <jansson.h>

#include "aggregator/merge.h"
#include "aggregator/report_writer.h"
#include "aggregator/statistics/table.h"

/* The name of the row for what full tables could not hold. */
#define OTHER_ROW "(other)"

/* summary.c: all single figures, the executables and the open calls. */
void describe_run(const struct run *run, json_t *json);
double run_core_hours(const struct run *run);
double run_core_hours_lost(const struct run *run);

/* open_calls.c */
json_t *list_open_calls(const struct run *run);

/* verdict.c */
void describe_verdict(const struct run *run, json_t *json);

/* gaps.c: not_measured and binaries_without_debug_info. Needs `calls` in the JSON. */
void describe_gaps(const struct run *run, json_t *json, json_t *job);

/* calls.c: `calls` and `sites` of those executables of a run together. */
void describe_calls(const struct run *run, struct executable *const *executables, size_t count,
                    json_t *json);

/* Sets `sampled`, for a row whose totals are not known. */
void describe_sampled_part(const struct table_row *row, const char *count_key, json_t *json);

/* tables.c: stacks, communicators, regions and the traffic between executables. */
void describe_tables(const struct run *run, json_t *json);
json_t *describe_frames(const struct place *place, size_t first);

/* views.c: activity, rank_bins, matrix and node_loads. */
void describe_views(const struct run *run, json_t *json);

/* rows.c: the long arrays. */
void write_long_arrays(const struct run *run, const struct active_section *sections,
                       struct report_writer *writer);

/* pairs.c: calls `visit` once for each directed pair of which an end is sampled. */
struct pair_traffic {
    int32_t from, to;
    uint64_t messages, bytes;
};
void for_each_pair(const struct run *run, void (*visit)(void *data, struct pair_traffic pair),
                   void *data);

#endif
