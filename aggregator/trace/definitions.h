/* The calls, stacks, communicators and datatypes of a run, merged over its processes. */
#ifndef MPIPROF_TRACE_DEFINITIONS_H
#define MPIPROF_TRACE_DEFINITIONS_H

#include "aggregator/trace/run.h"

/* The `index` of two calls that every trace has. */
enum {
    CALL_INDEX_GAP,
    CALL_INDEX_UNKNOWN,
};

/* For the trace and all its processes. */
void definitions_create(struct trace *trace);
void definitions_destroy(struct trace *trace);

/* Reads a frame of that process, and takes in the definitions that are new. The chunk's bytes last
 * until the next frame is read. */
int definitions_read_frame(struct trace *trace, struct traced_process *process,
                           const struct frame_place *place, struct trace_chunk_record *chunk,
                           struct error *error);

#endif
