/* Reads a report: report.json.zst, or the same document uncompressed. See docs/report-format.md.
 * A file that is cut, altered, no report or of a newer schema is an error that says so. */
#ifndef MPIPROF_REPORT_H
#define MPIPROF_REPORT_H

#include <jansson.h>
#include <stdio.h>

#include "common/error.h"
#include "common/results.h"

#define REPORT_SCHEMA 1
#define REPORT_FILE_NAME RESULTS_REPORT

/* Returns the document, with only the first `max_rows` rows of each long array (pairs, per_rank,
 * rank_details): the rest of a report is small at any number of ranks. */
json_t *report_load(const char *path, size_t max_rows, struct error *error);

/* A row of a long array. `run` is an index into `runs`. `text` is its JSON, which lasts for the
 * call. Returns whether the loaded document keeps the row. */
typedef int (*report_row_filter)(void *data, size_t run, const char *array, const char *text,
                                 size_t length);

/* The filter of report_load(). Its `data` is this, with only `max_rows` set. */
struct row_budget {
    size_t max_rows, rows, run;
    const char *array;
};
int keep_first_rows(void *data, size_t run, const char *array, const char *text, size_t length);

/* Returns the document with those rows of the long arrays that `keep` accepts. With a filter that
 * accepts none, this streams the rows in constant memory. */
json_t *report_load_rows(const char *path, report_row_filter keep, void *data, struct error *error);

/* Copies the document's text to `out`, once it is known to be whole. */
int report_copy(const char *path, FILE *out, struct error *error);

#endif
