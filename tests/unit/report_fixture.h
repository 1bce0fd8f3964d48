/* What the aggregator's tests share: a results folder, and ways to look into its report. */
#ifndef MPIPROF_REPORT_FIXTURE_H
#define MPIPROF_REPORT_FIXTURE_H

#include <check.h>

#include "aggregator/json.h"
#include "tests/generator/synthetic_job.h"

/* A new folder for each test, and the path of the report in it. */
extern char *fixture_results, *fixture_report_path;

/* A suite of one case with that fixture, to which tests can be added. */
Suite *fixture_suite(const char *name, TCase **tests);

/* Aggregates the folder. The document, with every row, lasts until the next call. */
json_t *fixture_aggregate(void);

/* Writes the job there, and returns the last run of its report. `truth` may be NULL. */
json_t *fixture_run_of(const struct synthetic_job *job, struct synthetic_truth *truth);

/* Follows a path such as "runs/0/calls/name=MPI_Send/count". Fails the test if it leads nowhere. */
json_t *json_at(json_t *json, const char *path);
double number_at(json_t *json, const char *path);

/* Fails the test unless the JSON at `path` equals `expected`, in which ' stands for ". */
void assert_json_at(json_t *json, const char *path, const char *expected);

/* Fails the test unless that text is somewhere in the JSON. */
void assert_mentions(json_t *json, const char *text);

#endif
