#include "common/trace_chunk.h"

#include <glib.h>
#include <string.h>
#include <zstd.h>

#define SLOT_BITS 6
#define SLOTS (1U << SLOT_BITS)
#define VARINT_BYTES 10
#define RESOLUTION_NS 10.0

enum field {
    FIELD_REQUEST,
    FIELD_COUNT,
    FIELD_BYTES,
    FIELD_PEER,
    FIELD_TAG,
    FIELD_COMM,
    FIELD_DATATYPE,
    FIELD_ORIGIN, /* site, call, kind and flags */
    FIELDS,
};
#define NAMING_FIELDS (1U << FIELD_COMM | 1U << FIELD_DATATYPE | 1U << FIELD_ORIGIN)

static const size_t most_bytes_per_event[TRACE_COLUMNS] = {
    [COLUMN_FIELDS] = 2 + FIELDS * VARINT_BYTES,
    [COLUMN_TIME_HIGH] = 2 * VARINT_BYTES,
    [COLUMN_TIME_LOW] = 2,
};

/* What encoder and decoder both remember, to predict the next event. */
struct history {
    uint64_t slots[SLOTS][FIELDS];
    uint64_t time;
};

struct trace_encoder {
    struct history history;
    struct trace_chunk chunk;
    uint8_t *columns[TRACE_COLUMNS], *at[TRACE_COLUMNS];
    ZSTD_CCtx *zstd;
    ZSTD_outBuffer output;
    trace_use_function *use;
    void *context;
};

struct column_cursor {
    const uint8_t *at, *end;
};

struct trace_decoder {
    struct history history;
    struct trace_event event;
    uint8_t *bytes;
    struct column_cursor columns[TRACE_COLUMNS];
    uint32_t left, shift;
    bool overrun;
};

uint32_t trace_chunk_shift(double ns_per_tick)
{
    uint32_t shift = 0;
    while (shift < 8 && ns_per_tick > 0 && ns_per_tick * (2U << shift) <= RESOLUTION_NS)
        shift++;
    return shift;
}

struct trace_encoder *trace_encoder_create(trace_use_function *use, void *context)
{
    struct trace_encoder *encoder = g_new0(struct trace_encoder, 1);
    for (int column = 0; column < TRACE_COLUMNS; column++) {
        size_t size = most_bytes_per_event[column] * TRACE_CHUNK_EVENTS;
        encoder->columns[column] = g_malloc(size);
        encoder->output.size += ZSTD_compressBound(size);
    }
    encoder->output.dst = g_malloc(encoder->output.size);
    encoder->zstd = ZSTD_createCCtx();
    encoder->use = use;
    encoder->context = context;
    return encoder;
}

void trace_encoder_destroy(struct trace_encoder *encoder)
{
    if (encoder == NULL)
        return;
    for (int column = 0; column < TRACE_COLUMNS; column++)
        g_free(encoder->columns[column]);
    g_free(encoder->output.dst);
    ZSTD_freeCCtx(encoder->zstd);
    g_free(encoder);
}

void trace_encoder_begin(struct trace_encoder *encoder, uint32_t shift)
{
    encoder->history = (struct history){0};
    encoder->chunk = (struct trace_chunk){.shift = shift};
    memcpy(encoder->at, encoder->columns, sizeof encoder->at);
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)value | 0x80;
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *put_fields(struct trace_encoder *encoder, uint8_t *at,
                                  const struct trace_event *event)
{
    const uint64_t fields[FIELDS] = {
        [FIELD_REQUEST] = event->request,
        [FIELD_COUNT] = event->count,
        [FIELD_BYTES] = event->bytes,
        [FIELD_PEER] = (uint64_t)(int64_t)event->peer,
        [FIELD_TAG] = (uint64_t)(int64_t)event->tag,
        [FIELD_COMM] = event->comm,
        [FIELD_DATATYPE] = event->datatype,
        [FIELD_ORIGIN] = (uint64_t)event->site << 32 | (uint64_t)event->call << 16 |
                         (uint64_t)event->kind << 8 | event->flags,
    };
    unsigned slot = (fields[FIELD_ORIGIN] * 0x9e3779b97f4a7c15ULL) >> (64 - SLOT_BITS);
    uint64_t *last = encoder->history.slots[slot];
    uint8_t *head = at;
    unsigned changed = 0;
    at += 2;
#pragma GCC unroll 8
    for (int field = 0; field < FIELDS; field++) {
        uint64_t step = fields[field] - last[field];
        if (step == 0)
            continue;
        changed |= 1U << field;
        at = put_varint(at, step << 1 ^ -(step >> 63));
        last[field] = fields[field];
    }
    head[0] = slot;
    head[1] = changed;
    if (changed & NAMING_FIELDS)
        encoder->use(encoder->context, event);
    return at;
}

void trace_encoder_add(struct trace_encoder *encoder, const struct trace_event *events,
                       size_t count)
{
    struct trace_chunk *chunk = &encoder->chunk;
    g_assert(count <= TRACE_CHUNK_EVENTS - chunk->events);
    uint8_t *fields = encoder->at[COLUMN_FIELDS];
    uint8_t *high = encoder->at[COLUMN_TIME_HIGH], *low = encoder->at[COLUMN_TIME_LOW];
    uint64_t time = encoder->history.time;
    const uint32_t shift = chunk->shift;
    for (const struct trace_event *event = events; event < events + count; event++) {
        fields = put_fields(encoder, fields, event);
        if (trace_event_is_part(event))
            continue;
        uint64_t start = event->start >> shift, end = event->end >> shift;
        chunk->calls++;
        if (chunk->start == 0)
            chunk->start = (event->kind == TRACE_GAP ? end : start) << shift;
        high = put_varint(put_varint(high, (start - time) >> 8), (end - start) >> 8);
        *low++ = (uint8_t)(start - time);
        *low++ = (uint8_t)(end - start);
        time = end;
    }
    encoder->history.time = time;
    chunk->end = time << shift;
    chunk->events += count;
    encoder->at[COLUMN_FIELDS] = fields;
    encoder->at[COLUMN_TIME_HIGH] = high;
    encoder->at[COLUMN_TIME_LOW] = low;
}

const struct trace_chunk *trace_encoder_finish(struct trace_encoder *encoder)
{
    struct trace_chunk *chunk = &encoder->chunk;
    uint8_t *output = encoder->output.dst;
    if (encoder->zstd == NULL)
        return NULL;
    /* A frame each, so that each column gets a Huffman table of its own. */
    for (int column = 0; column < TRACE_COLUMNS; column++) {
        chunk->column_sizes[column] = encoder->at[column] - encoder->columns[column];
        size_t size = ZSTD_compressCCtx(encoder->zstd, output + chunk->size,
                                        encoder->output.size - chunk->size,
                                        encoder->columns[column], chunk->column_sizes[column], 1);
        if (ZSTD_isError(size))
            return NULL;
        chunk->size += size;
    }
    chunk->bytes = output;
    return chunk;
}

struct trace_decoder *trace_decoder_create(void)
{
    return g_new0(struct trace_decoder, 1);
}

void trace_decoder_destroy(struct trace_decoder *decoder)
{
    if (decoder != NULL)
        g_free(decoder->bytes);
    g_free(decoder);
}

bool trace_decoder_load(struct trace_decoder *decoder, const struct trace_chunk *chunk)
{
    g_free(decoder->bytes);
    *decoder = (struct trace_decoder){.shift = chunk->shift};
    if (chunk->events > TRACE_CHUNK_EVENTS || chunk->shift >= 64)
        return false;
    size_t total = 0;
    for (int column = 0; column < TRACE_COLUMNS; column++) {
        if (chunk->column_sizes[column] > most_bytes_per_event[column] * chunk->events)
            return false;
        total += chunk->column_sizes[column];
    }
    decoder->bytes = g_malloc(total + 1);
    if (ZSTD_decompress(decoder->bytes, total, chunk->bytes, chunk->size) != total)
        return false;
    const uint8_t *at = decoder->bytes;
    for (int column = 0; column < TRACE_COLUMNS; column++) {
        decoder->columns[column] = (struct column_cursor){at, at + chunk->column_sizes[column]};
        at += chunk->column_sizes[column];
    }
    decoder->left = chunk->events;
    return true;
}

static inline uint8_t get_byte(struct trace_decoder *decoder, enum trace_column column)
{
    struct column_cursor *cursor = &decoder->columns[column];
    if (cursor->at < cursor->end)
        return *cursor->at++;
    decoder->overrun = true;
    return 0;
}

static inline uint64_t get_varint(struct trace_decoder *decoder, enum trace_column column)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = get_byte(decoder, column);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static uint64_t get_time(struct trace_decoder *decoder)
{
    uint64_t high = get_varint(decoder, COLUMN_TIME_HIGH);
    decoder->history.time += high << 8 | get_byte(decoder, COLUMN_TIME_LOW);
    return decoder->history.time << decoder->shift;
}

const struct trace_event *trace_decoder_next(struct trace_decoder *decoder)
{
    if (decoder->left == 0 || decoder->overrun)
        return NULL;
    decoder->left--;
    uint64_t *fields = decoder->history.slots[get_byte(decoder, COLUMN_FIELDS) % SLOTS];
    for (unsigned changed = get_byte(decoder, COLUMN_FIELDS); changed; changed &= changed - 1) {
        uint64_t step = get_varint(decoder, COLUMN_FIELDS);
        fields[__builtin_ctz(changed)] += step >> 1 ^ -(step & 1);
    }
    struct trace_event *event = &decoder->event;
    *event = (struct trace_event){
        .request = fields[FIELD_REQUEST],
        .count = fields[FIELD_COUNT],
        .bytes = fields[FIELD_BYTES],
        .peer = (int32_t)fields[FIELD_PEER],
        .tag = (int32_t)fields[FIELD_TAG],
        .comm = (row_ref)fields[FIELD_COMM],
        .datatype = (row_ref)fields[FIELD_DATATYPE],
        .site = (row_ref)(fields[FIELD_ORIGIN] >> 32),
        .call = (uint16_t)(fields[FIELD_ORIGIN] >> 16),
        .kind = (uint8_t)(fields[FIELD_ORIGIN] >> 8),
        .flags = (uint8_t)fields[FIELD_ORIGIN],
    };
    if (!trace_event_is_part(event)) {
        event->start = get_time(decoder);
        event->end = get_time(decoder);
    }
    return decoder->overrun ? NULL : event;
}
