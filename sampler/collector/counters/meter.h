/* All the counters of one process, each through the back end that can count it. */
#ifndef MPIPROF_METER_H
#define MPIPROF_METER_H

#include <sys/types.h>

#include "sampler/collector/counters/counter_records.h"

struct meter;

/* Counts the events of a planned set that are of the `kinds` (bits 1 << enum event_kind). Never
 * fails: what cannot be opened is not counted, and meter_problem() says why. */
struct meter *meter_open(const struct event_set *set, pid_t pid, unsigned kinds);
void meter_close(struct meter *meter);

/* Sets the seconds, backend, counts and coverages since meter_open(). */
void meter_read(struct meter *meter, struct counter_counts *counts);

/* A PMU may accept an event that it lacks, and count 0. Marks as not counted each 0 that cannot be
 * true beside the cycles that were counted, and returns whether there was one. */
bool meter_drop_false_zeros(const struct event_set *set, struct counter_counts *counts);

/* NULL if all was opened, and counted at the last reading. */
const char *meter_problem(const struct meter *meter);

#endif
