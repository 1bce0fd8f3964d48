#include "sampler/collector/trace/frame.h"

#include <glib.h>

/* What zstd's framing and the bundle's own header add, at most. */
#define FRAME_OVERHEAD 96

struct trace_framer {
    const char *node;
    struct bundle_writer *writer;
    struct trace_encoder *encoder;
    struct rank_view *rank;
    GHashTable *defined_rows;
    bool defined_calls[CALL_ID_LIMIT];
    bool pending;
};

static bool is_new(struct trace_framer *framer, row_ref ref)
{
    return ref != 0 && !g_hash_table_contains(framer->defined_rows, GUINT_TO_POINTER(ref)) &&
           g_hash_table_add(framer->defined_rows, GUINT_TO_POINTER(ref));
}

static void define_call(struct trace_framer *framer, uint32_t id)
{
    if (id >= CALL_ID_LIMIT || framer->defined_calls[id])
        return;
    framer->defined_calls[id] = true;
    const struct trace_call_record record = {id, call_info(id)};
    if (record.call != NULL)
        bundle_write(framer->writer, &trace_call_type, &record);
}

static void add_callers(struct rank_view *rank, row_ref ref, struct bundle_stack *stack)
{
    const struct stack_row *row = rank_view_row(rank, ref, ROW_STACK, sizeof *row);
    size_t depth = row == NULL ? 0 : MIN(row->depth, BUNDLE_STACK_LIMIT);
    if (rank_view_row(rank, ref, ROW_STACK, sizeof *row + depth * sizeof(uint64_t)) == NULL)
        return;
    for (; stack->depth < depth; stack->depth++)
        stack->frames[stack->depth] = rank_view_locate(rank, row->addresses[stack->depth]);
}

static void define_site(struct trace_framer *framer, row_ref ref)
{
    const struct site_row *site = rank_view_row(framer->rank, ref, ROW_SITE, sizeof *site);
    const struct lane_row *lane = rank_view_row(framer->rank, ref, ROW_LANE, sizeof *lane);
    struct trace_site_record record;
    record.key = ref;
    record.stack.depth = 1;
    if (site != NULL) {
        record.stack.frames[0] = rank_view_locate_site(framer->rank, site);
        add_callers(framer->rank, site->stack, &record.stack);
    } else if (lane != NULL) {
        record.stack.frames[0] = rank_view_locate(framer->rank, lane->site);
    } else {
        return;
    }
    bundle_write(framer->writer, &trace_site_type, &record);
}

static void define_comm(struct trace_framer *framer, row_ref ref)
{
    const struct comm_row *row = rank_view_row(framer->rank, ref, ROW_COMM, sizeof *row);
    if (row == NULL)
        return;
    g_autofree char *name = g_strndup(row->name, sizeof row->name);
    const struct trace_comm_record record = {
        ref, row->id, row->size, row->remote_size, row->rank, call_info(row->made_by), name,
    };
    bundle_write(framer->writer, &trace_comm_type, &record);
}

static void define_datatype(struct trace_framer *framer, row_ref ref)
{
    const struct datatype_row *row = rank_view_row(framer->rank, ref, ROW_DATATYPE, sizeof *row);
    if (row == NULL)
        return;
    g_autofree char *name = g_strndup(row->name, sizeof row->name);
    const struct trace_datatype_record record = {ref, row->size, name};
    bundle_write(framer->writer, &trace_datatype_type, &record);
}

static void define_what_is_used(void *context, const struct trace_event *event)
{
    struct trace_framer *framer = context;
    define_call(framer, event->call);
    if (is_new(framer, event->site))
        define_site(framer, event->site);
    if (is_new(framer, event->comm))
        define_comm(framer, event->comm);
    if (is_new(framer, event->datatype))
        define_datatype(framer, event->datatype);
}

struct trace_framer *trace_framer_create(const char *node)
{
    struct trace_framer *framer = g_new0(struct trace_framer, 1);
    framer->node = node;
    framer->writer = bundle_writer_create(node);
    framer->encoder = trace_encoder_create(define_what_is_used, framer);
    framer->defined_rows = g_hash_table_new(NULL, NULL);
    return framer;
}

void trace_framer_destroy(struct trace_framer *framer)
{
    if (framer == NULL)
        return;
    bundle_writer_destroy(framer->writer);
    trace_encoder_destroy(framer->encoder);
    g_hash_table_destroy(framer->defined_rows);
    g_free(framer);
}

void trace_framer_begin(struct trace_framer *framer, struct rank_view *rank)
{
    if (framer->pending) {
        bundle_writer_destroy(framer->writer);
        framer->writer = bundle_writer_create(framer->node);
    }
    framer->pending = true;
    framer->rank = rank;
    g_hash_table_remove_all(framer->defined_rows);
    memset(framer->defined_calls, 0, sizeof framer->defined_calls);

    const struct rank_header *header = rank->header;
    g_autofree char *executable = g_strndup(header->executable, sizeof header->executable);
    const struct trace_process_record process = {
        .world_key = header->world_key,
        .rank = header->rank,
        .size = header->size,
        .pid = header->pid,
        .clock = header->clock,
        .executable = executable,
        .started = header->started,
        .written = clock_anchor_take(header->clock),
        .init_entered = header->init_entered,
        .init_returned = header->init_returned,
    };
    bundle_write(framer->writer, &trace_process_type, &process);
    rank_view_calibrate(rank, process.written);
    trace_encoder_begin(framer->encoder, trace_chunk_shift(rank->ns_per_tick));
}

void trace_framer_add(struct trace_framer *framer, const struct trace_event *events, size_t count)
{
    trace_encoder_add(framer->encoder, events, count);
}

int trace_framer_finish(struct trace_framer *framer, uint32_t thread, uint64_t first, bool last,
                        struct error *error)
{
    const struct trace_chunk *chunk = trace_encoder_finish(framer->encoder);
    if (chunk == NULL)
        return error_set(error, "cannot compress trace events: out of memory");
    const struct trace_chunk_record record = {thread, first, last, *chunk};
    bundle_write(framer->writer, &trace_chunk_type, &record);
    return 0;
}

size_t trace_framer_size(const struct trace_framer *framer)
{
    return bundle_writer_pending(framer->writer) + FRAME_OVERHEAD;
}

int trace_framer_write(struct trace_framer *framer, int fd, struct error *error)
{
    framer->pending = false;
    return bundle_writer_flush(framer->writer, fd, error);
}
