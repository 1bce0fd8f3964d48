/* Compresses a run of one thread's trace events. docs/tracing.md gives the bytes.
 *
 * An event is stored as its differences from the last one of its site, which a loop repeats and
 * zstd then all but removes. What remains is the noise in the times, in columns of their own. */
#ifndef MPIPROF_TRACE_CHUNK_H
#define MPIPROF_TRACE_CHUNK_H

#include <stdbool.h>
#include <stddef.h>

#include "common/rank_file.h"

#define TRACE_CHUNK_EVENTS 8192

enum trace_column {
    COLUMN_FIELDS,
    COLUMN_TIME_HIGH,
    COLUMN_TIME_LOW,
    TRACE_COLUMNS,
};

struct trace_chunk {
    uint32_t events;
    uint32_t calls;      /* the events that are not parts */
    uint32_t shift;      /* times lose this many low bits */
    uint64_t start, end; /* ticks; of all its calls, but after a gap that comes first */
    uint32_t column_sizes[TRACE_COLUMNS];
    const uint8_t *bytes;
    size_t size;
};

static inline bool trace_event_is_part(const struct trace_event *event)
{
    return event->kind > TRACE_GAP;
}

/* The most bits that can go while times keep steps of 10 ns or less. */
uint32_t trace_chunk_shift(double ns_per_tick);

/* Is told of each site, call, communicator and datatype in the chunk, at least once. */
typedef void trace_use_function(void *context, const struct trace_event *event);

struct trace_encoder *trace_encoder_create(trace_use_function *use, void *context);
void trace_encoder_destroy(struct trace_encoder *encoder);

void trace_encoder_begin(struct trace_encoder *encoder, uint32_t shift);

/* A chunk holds at most TRACE_CHUNK_EVENTS. */
void trace_encoder_add(struct trace_encoder *encoder, const struct trace_event *events,
                       size_t count);

/* The chunk lasts until the next trace_encoder_begin(). NULL if zstd failed. */
const struct trace_chunk *trace_encoder_finish(struct trace_encoder *encoder);

/* Holds one chunk, uncompressed but not decoded, which takes about 8 bytes an event. */
struct trace_decoder *trace_decoder_create(void);
void trace_decoder_destroy(struct trace_decoder *decoder);

/* Keeps nothing of `chunk`. Returns false if it is malformed. */
bool trace_decoder_load(struct trace_decoder *decoder, const struct trace_chunk *chunk);

/* The next event, good until the next call. NULL after the last, or where the chunk is malformed.
 * A part's times are not set. */
const struct trace_event *trace_decoder_next(struct trace_decoder *decoder);

#endif
