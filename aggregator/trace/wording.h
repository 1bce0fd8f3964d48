/* How all outputs of a trace speak of its events. */
#ifndef MPIPROF_TRACE_WORDING_H
#define MPIPROF_TRACE_WORDING_H

#include <glib.h>

#include "aggregator/trace/trace.h"

/* Whether its `count` means something: items, requests, failed polls or lost calls. */
bool event_has_count(const struct timeline_event *event);

/* "3", "any", "outside" or "unknown"; nothing for PEER_NONE. */
void append_peer(GString *out, int32_t peer);

/* "solve (grid.c:42)", still as the user's bytes. */
void append_frame(GString *out, const struct trace_frame *frame);

/* Whether one of `patterns`, which end with NULL, fits. Case and "MPI_" do not matter, and '*' and
 * '?' are wildcards. With NULL for `patterns`, every name fits. */
bool call_name_fits(const char *const *patterns, const char *name);

#endif
