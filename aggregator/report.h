/* Reads a report: report.json.zst, or the same document uncompressed. See docs/report-format.md.
 * A file that is cut, altered, no report or of a newer schema is an error that says so. Rows
 * that nobody asks for are not read, so damage to them goes unnoticed. */
#ifndef MPIPROF_REPORT_H
#define MPIPROF_REPORT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"
#include "common/results.h"

#define REPORT_SCHEMA 1
/* Starts the line of a member that an abridged run lacks. */
#define REPORT_OPTIONAL_MARK " ,\""
#define REPORT_FILE_NAME RESULTS_REPORT

/* In the order in which they end a run. */
#define REPORT_LONG_ARRAYS 3
extern const char *const report_long_arrays[REPORT_LONG_ARRAYS];

/* Returns the document, with only the first `max_rows` rows of each long array (pairs, per_rank,
 * rank_details): the rest of a report is small at any number of ranks.
 *
 * In a job of many runs, the minor ones come abridged: they have `"abridged": true`, and lack their
 * rows and larger tables, such as sites, but never calls, executables, findings or gaps. */
json_t *report_load(const char *path, size_t max_rows, struct error *error);

/* The members before `runs`, at no cost for the rest. NULL if they cannot be read, and for a
 * document that another program has laid out anew. */
json_t *report_head(const char *path);

/* Whether data of the job is missing. `report` may be NULL. */
bool report_is_partial(const json_t *report);

/* Logs a warning if so, for outputs that have no place to say it. */
void report_warn_if_partial(const json_t *report, const char *path);

/* The same for what runs did not measure, of the entries that speak of `topic`: the first of each
 * kind. */
void report_warn_of_gaps(const json_t *report, const char *topic);
#define GAPS_IN_WAITS "Wait states"
#define GAPS_IN_SAMPLES "CPU samples"

bool run_is_abridged(const json_t *run);

/* The run that took the most core-hours, which a subject line should speak of. NULL if none. */
json_t *report_main_run(json_t *report);

/* The same among the runs that have findings and are not abridged. */
json_t *report_troubled_run(json_t *report);

/* A row of a long array. `run` is an index into `runs`. `text` is its JSON, which lasts for the
 * call. Returns whether the loaded document keeps the row. */
typedef int (*report_row_filter)(void *data, size_t run, const char *array, const char *text,
                                 size_t length);

int keep_every_row(void *data, size_t run, const char *array, const char *text, size_t length);

/* What to load beyond what report_load() gives with no rows. */
struct report_parts {
    /* Gets each row of the long arrays. One that keeps none streams them in constant memory. */
    report_row_filter keep;
    void *data;
    const char *array;        /* offer only this one's rows; NULL for all */
    size_t max_rows;          /* offer no more of an array once so many were kept; 0 for no limit */
    bool skips_abridged_runs; /* their rows are not offered to `keep` */
    int whole_run;   /* the number of a run that must not be abridged, or REPORT_EVERY_RUN */
    const char *key; /* one that every run must keep */
};
#define REPORT_EVERY_RUN (-1)

json_t *report_load_parts(const char *path, struct report_parts parts, struct error *error);

/* Reads all of the file, for one who is to print its rows as they come. */
int report_check(const char *path, struct error *error);

/* Copies the document's text to `out`, once it is known to be whole. */
int report_copy(const char *path, FILE *out, struct error *error);

#endif
