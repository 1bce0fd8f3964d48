/* Decides which events of a set are counted, and which of them together. */
#ifndef MPIPROF_COUNTER_PLAN_H
#define MPIPROF_COUNTER_PLAN_H

#include "sampler/collector/counters/event_set.h"

/* Both fill in each event's `group`, and keep a metric's events in one group where they fit. With
 * `sampling`, a counter is left for the CPU samples. */

/* For a machine that is not here: by the counters that its event file promises. */
void counter_plan_on_paper(struct event_set *set, bool sampling);

/* For this machine and user: by opening the events. What the kernel refuses gets a `problem`. */
void counter_plan_by_trial(struct event_set *set, bool sampling);

#endif
