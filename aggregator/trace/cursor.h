/* Steps through one thread's stored events, a frame in memory at a time. Events that were stored
 * twice come once, and frames that are missing come as a TRACE_GAP with a count of 0. */
#ifndef MPIPROF_TRACE_CURSOR_H
#define MPIPROF_TRACE_CURSOR_H

#include "aggregator/trace/run.h"

struct cursor {
    struct trace *trace;
    struct traced_process *process;
    const GArray *frames;
    guint next_frame;
    uint64_t position; /* the number of the event that the decoder gives next */
    uint64_t last_tick;
    struct trace_decoder *decoder;
    struct trace_event gap;
    const struct trace_event *event; /* the current one; NULL after the last */
};

/* All three leave `event` NULL on failure. */
int cursor_start(struct cursor *cursor, struct trace *trace, struct traced_process *process,
                 uint32_t thread, struct error *error);
int cursor_advance(struct cursor *cursor, struct error *error);
void cursor_release(struct cursor *cursor);

#endif
