/* Makes one frame of a trace file: a chunk of events with the definitions that they use. */
#ifndef MPIPROF_TRACE_FRAME_H
#define MPIPROF_TRACE_FRAME_H

#include "common/trace_records.h"
#include "sampler/collector/rank_view.h"

struct trace_framer *trace_framer_create(const char *node);
void trace_framer_destroy(struct trace_framer *framer);

/* Drops a frame that was finished and not written. */
void trace_framer_begin(struct trace_framer *framer, struct rank_view *rank);

/* An event's `site` may also be a lane, for the site of that lane's open call. */
void trace_framer_add(struct trace_framer *framer, const struct trace_event *events, size_t count);

/* The arguments are those of struct trace_chunk_record. */
int trace_framer_finish(struct trace_framer *framer, uint32_t thread, uint64_t first, bool last,
                        struct error *error);

/* The finished frame will take at most this many bytes. */
size_t trace_framer_size(const struct trace_framer *framer);

int trace_framer_write(struct trace_framer *framer, int fd, struct error *error);

#endif
