/* A made-up job with recorded counts and placements, written through the real bundle writer. */
#ifndef MPIPROF_TEST_COUNTED_JOB_H
#define MPIPROF_TEST_COUNTED_JOB_H

#include <jansson.h>

#include "sampler/collector/counters/counter_records.h"

#define COUNTED_JOB_SECONDS 100

extern const struct processor zen3, zen4, skylake, kunpeng;

struct counted_node {
    const struct processor *processor; /* NULL ends a list of nodes */
    unsigned ranks;
    const char *counts; /* of each rank: "cycles=3e11 flops=1e12@0.5", where @ gives the coverage */
    struct placement_figures placement; /* of each rank, if `threads` is set */
};

/* A set of the event files in the source folder. */
struct event_set *load_test_set(const struct processor *processor, const char *name);

void counted_job_write(const struct counted_node *nodes, const char *results);

/* Aggregates a copy of the results folder's bundles, and returns the first run. */
json_t *first_run_of(const char *results);

/* Both of the above. */
json_t *counted_job_run(const struct counted_node *nodes);

void remove_results(const char *results);

#endif
