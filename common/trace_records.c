#include "common/trace_records.h"

static void code_anchor(struct codec *codec, struct clock_anchor *anchor)
{
    codec_u64(codec, &anchor->ticks);
    codec_u64(codec, &anchor->monotonic_ns);
    codec_u64(codec, &anchor->realtime_ns);
}

static void code_process(struct codec *codec, void *record)
{
    struct trace_process_record *process = record;
    codec_u64(codec, &process->world_key);
    codec_i32(codec, &process->rank);
    codec_i32(codec, &process->size);
    codec_i32(codec, &process->pid);
    codec_bounded(codec, &process->clock, CLOCK_KIND_CYCLES);
    codec_string(codec, &process->executable);
    code_anchor(codec, &process->started);
    code_anchor(codec, &process->written);
    codec_u64(codec, &process->init_entered);
    codec_u64(codec, &process->init_returned);
}

static void code_call(struct codec *codec, void *record)
{
    struct trace_call_record *call = record;
    codec_bounded(codec, &call->key, UINT16_MAX);
    codec_call(codec, &call->call);
    codec_require(codec, call->call != NULL);
}

static void code_site(struct codec *codec, void *record)
{
    struct trace_site_record *site = record;
    codec_u32(codec, &site->key);
    codec_bounded(codec, &site->stack.depth, BUNDLE_STACK_LIMIT);
    codec_require(codec, site->stack.depth > 0);
    for (uint32_t i = 0; i < site->stack.depth; i++)
        codec_location(codec, &site->stack.frames[i]);
}

static void code_comm(struct codec *codec, void *record)
{
    struct trace_comm_record *comm = record;
    codec_u32(codec, &comm->key);
    codec_u64(codec, &comm->id);
    codec_i32(codec, &comm->size);
    codec_i32(codec, &comm->remote_size);
    codec_i32(codec, &comm->rank);
    codec_call(codec, &comm->made_by);
    codec_string(codec, &comm->name);
}

static void code_datatype(struct codec *codec, void *record)
{
    struct trace_datatype_record *datatype = record;
    codec_u32(codec, &datatype->key);
    codec_u64(codec, &datatype->size);
    codec_string(codec, &datatype->name);
}

static void code_chunk(struct codec *codec, void *record)
{
    struct trace_chunk_record *outer = record;
    struct trace_chunk *chunk = &outer->chunk;
    codec_u32(codec, &outer->thread);
    codec_u64(codec, &outer->first);
    codec_bool(codec, &outer->last);
    codec_bounded(codec, &chunk->events, TRACE_CHUNK_EVENTS);
    codec_bounded(codec, &chunk->calls, chunk->events);
    codec_u32(codec, &chunk->shift);
    codec_u64(codec, &chunk->start);
    codec_u64(codec, &chunk->end);
    for (int column = 0; column < TRACE_COLUMNS; column++)
        codec_u32(codec, &chunk->column_sizes[column]);
    codec_bytes(codec, &chunk->bytes, &chunk->size);
}

const struct bundle_type trace_process_type = {TRACE_RECORD_PROCESS, 1, code_process};
const struct bundle_type trace_call_type = {TRACE_RECORD_CALL, 1, code_call};
const struct bundle_type trace_site_type = {TRACE_RECORD_SITE, 1, code_site};
const struct bundle_type trace_comm_type = {TRACE_RECORD_COMM, 1, code_comm};
const struct bundle_type trace_datatype_type = {TRACE_RECORD_DATATYPE, 1, code_datatype};
const struct bundle_type trace_chunk_type = {TRACE_RECORD_CHUNK, 1, code_chunk};
