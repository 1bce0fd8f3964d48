/* The counts of one run's ranks on one type of node, added up. */
#ifndef MPIPROF_COUNTER_TALLY_H
#define MPIPROF_COUNTER_TALLY_H

#include <jansson.h>

#include "sampler/collector/counters/counter_records.h"

struct tally;

/* `set` must outlast the tally. */
struct tally *tally_create(const struct event_set *set);
void tally_destroy(struct tally *tally);

/* Ranks come node by node. `host` and the record's strings must outlast the tally. */
void tally_add(struct tally *tally, const char *host, const struct counters_record *record);

/* A row of `node_types`. */
json_t *tally_describe(const struct tally *tally);

/* One rank's metric; NAN unless all of its events were counted. */
double tally_metric_of_rank(const struct counter_metric *metric,
                            const struct counter_counts *counts);

#endif
