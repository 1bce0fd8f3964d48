/* Moves events from a rank's rings to the node's trace file.
 *
 * A ring's `taken` rises only after the write, so a kill at any instant loses nothing. At
 * max_trace_per_rank the rings are left to fill, and the rank itself counts what it then drops. */
#ifndef MPIPROF_TRACE_DRAIN_H
#define MPIPROF_TRACE_DRAIN_H

#include "sampler/collector/probe.h"

/* One for each thread that drains. It opens the file when there is something to write. */
struct drain *drain_create(const struct probe_node *node);
void drain_destroy(struct drain *drain);

/* A rank, with what its draining keeps in scratch. `view` must outlast it. Never NULL. */
struct drained_rank *drained_rank_open(const struct probe_node *node, struct rank_view *view);
void drained_rank_close(struct drained_rank *rank);

/* Writes the whole chunks of a running rank, and with `flush` the rest too. Returns the largest
 * share of a ring that it found in use, or -1. */
double drain_running(struct drain *drain, struct drained_rank *rank, bool flush,
                     struct error *error);

/* Writes all that is left of a rank that has ended, and syncs the file. May be repeated. */
int drain_ended(struct drain *drain, struct drained_rank *rank, struct error *error);

#endif
