/* A trace that fills the results folder must not cost the profile, which is written after it. */
#ifndef MPIPROF_COLLECTOR_TRACE_FULL_STORE_H
#define MPIPROF_COLLECTOR_TRACE_FULL_STORE_H

#include "sampler/collector/probe.h"

/* Cuts the last frames off the node's trace file, and notes in the node folder that it is to take
 * no more events. Does so only once, so a store that others keep full does not eat the trace. */
void full_store_make_room(const struct probe_node *node, const char *trace_path);

/* Whether any process has done that on this node. */
bool full_store_was_met(const struct probe_node *node);

#endif
