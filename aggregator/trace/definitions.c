#include "aggregator/trace/definitions.h"

#include <string.h>

static struct trace_call *add_call(struct trace *trace, const struct call_info *info)
{
    struct trace_call *call = g_new(struct trace_call, 1);
    *call = (struct trace_call){trace->calls->len, *info};
    g_ptr_array_add(trace->calls, call);
    return call;
}

static void stack_free(void *data)
{
    struct trace_stack *stack = data;
    g_free(stack->frames);
    g_free(stack);
}

void definitions_create(struct trace *trace)
{
    trace->calls = g_ptr_array_new_with_free_func(g_free);
    trace->stacks = g_ptr_array_new_with_free_func(stack_free);
    trace->comms = g_ptr_array_new_with_free_func(g_free);
    trace->datatypes = g_ptr_array_new_with_free_func(g_free);
    trace->datatype_of_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    trace->call_of_info = g_hash_table_new(NULL, NULL);
    trace->stack_of_places =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    trace->comm_of_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    trace->names = g_string_chunk_new(1024);
    add_call(trace, &(struct call_info){.name = "gap", .family = FAMILY_OTHER});
    add_call(trace, &(struct call_info){.name = "unknown", .family = FAMILY_OTHER});
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        struct traced_process *process = &trace->processes[i];
        process->calls = g_hash_table_new(NULL, NULL);
        process->stacks = g_hash_table_new(NULL, NULL);
        process->memberships = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        process->datatypes = g_hash_table_new(NULL, NULL);
    }
}

void definitions_destroy(struct trace *trace)
{
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        struct traced_process *process = &trace->processes[i];
        g_hash_table_destroy(process->calls);
        g_hash_table_destroy(process->stacks);
        g_hash_table_destroy(process->memberships);
        g_hash_table_destroy(process->datatypes);
    }
    g_hash_table_destroy(trace->call_of_info);
    g_hash_table_destroy(trace->stack_of_places);
    g_hash_table_destroy(trace->comm_of_id);
    g_hash_table_destroy(trace->datatype_of_name);
    g_ptr_array_unref(trace->datatypes);
    g_ptr_array_unref(trace->calls);
    g_ptr_array_unref(trace->stacks);
    g_ptr_array_unref(trace->comms);
    g_string_chunk_free(trace->names);
}

static bool is_defined(GHashTable *table, uint32_t key)
{
    return g_hash_table_contains(table, GUINT_TO_POINTER(key));
}

static int read_call(struct trace *trace, struct traced_process *process, struct error *error)
{
    struct trace_call_record record;
    if (bundle_decode(trace->index->reader, &trace_call_type, &record, error) != 0)
        return -1;
    struct trace_call *call = g_hash_table_lookup(trace->call_of_info, record.call);
    if (call == NULL) {
        call = add_call(trace, record.call);
        g_hash_table_insert(trace->call_of_info, (void *)record.call, call);
    }
    g_hash_table_insert(process->calls, GUINT_TO_POINTER(record.key), call);
    return 0;
}

static struct trace_stack *add_stack(struct trace *trace, const struct place *const *places,
                                     size_t depth)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct trace_frame));
    for (size_t i = 0; i < depth; i++) {
        for (const struct frame *at = places[i]->frames; at < places[i]->frames + places[i]->depth;
             at++) {
            const struct trace_frame frame = {at->function, at->file, (int)at->line};
            g_array_append_val(frames, frame);
        }
    }
    struct trace_stack *stack = g_new(struct trace_stack, 1);
    stack->index = trace->stacks->len;
    stack->depth = frames->len;
    stack->frames = (struct trace_frame *)(void *)g_array_free(frames, FALSE);
    g_ptr_array_add(trace->stacks, stack);
    return stack;
}

static int read_site(struct trace *trace, struct traced_process *process, struct error *error)
{
    struct trace_site_record record;
    if (bundle_decode(trace->index->reader, &trace_site_type, &record, error) != 0)
        return -1;
    if (is_defined(process->stacks, record.key))
        return 0;
    const struct place *places[BUNDLE_STACK_LIMIT];
    size_t depth = record.stack.depth;
    /* Not symbols_call_place(): the symbols may serve another reader too. */
    for (size_t i = 0; i < depth; i++) {
        const struct bundle_module *in = record.stack.frames[i].module;
        struct module *module = symbols_module(trace->symbols, in != NULL ? in->path : NULL,
                                               in != NULL ? in->build_id : "");
        places[i] = module_call_place(module, record.stack.frames[i].offset);
    }
    g_autoptr(GBytes) key = g_bytes_new(places, depth * sizeof *places);
    struct trace_stack *stack = g_hash_table_lookup(trace->stack_of_places, key);
    if (stack == NULL) {
        stack = add_stack(trace, places, depth);
        g_hash_table_insert(trace->stack_of_places, g_steal_pointer(&key), stack);
    }
    g_hash_table_insert(process->stacks, GUINT_TO_POINTER(record.key), stack);
    return 0;
}

static struct trace_comm *add_comm(struct trace *trace, const struct trace_comm_record *record)
{
    struct trace_comm *comm = g_new(struct trace_comm, 1);
    g_autofree char *name =
        g_strdup_printf("comm %u (%s, %d ranks)", trace->comms->len,
                        record->made_by != NULL ? record->made_by->name : "unnamed", record->size);
    *comm = (struct trace_comm){
        .index = trace->comms->len,
        .id = record->id,
        .name = g_string_chunk_insert(trace->names, name),
        .size = record->size,
        .inter = record->remote_size > 0,
    };
    g_ptr_array_add(trace->comms, comm);
    g_hash_table_insert(trace->comm_of_id, &comm->id, comm);
    return comm;
}

static int read_comm(struct trace *trace, struct traced_process *process, struct error *error)
{
    struct trace_comm_record record;
    if (bundle_decode(trace->index->reader, &trace_comm_type, &record, error) != 0)
        return -1;
    struct trace_comm *comm = g_hash_table_lookup(trace->comm_of_id, &record.id);
    if (comm == NULL)
        comm = add_comm(trace, &record);
    /* A program may name a communicator after it has used it. */
    if (record.name[0] != '\0')
        comm->name = record.name;
    if (is_defined(process->memberships, record.key))
        return 0;
    struct membership *membership = g_new(struct membership, 1);
    *membership = (struct membership){comm, record.rank};
    comm->traced_members++;
    g_hash_table_insert(process->memberships, GUINT_TO_POINTER(record.key), membership);
    return 0;
}

static int read_datatype(struct trace *trace, struct traced_process *process, struct error *error)
{
    struct trace_datatype_record record;
    if (bundle_decode(trace->index->reader, &trace_datatype_type, &record, error) != 0)
        return -1;
    if (is_defined(process->datatypes, record.key))
        return 0;
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %s", record.size, record.name);
    struct trace_datatype *datatype = g_hash_table_lookup(trace->datatype_of_name, key);
    if (datatype == NULL) {
        datatype = g_new(struct trace_datatype, 1);
        *datatype = (struct trace_datatype){
            trace->datatypes->len, record.name[0] != '\0' ? record.name : "derived", record.size};
        g_ptr_array_add(trace->datatypes, datatype);
        g_hash_table_insert(trace->datatype_of_name, g_steal_pointer(&key), datatype);
    }
    g_hash_table_insert(process->datatypes, GUINT_TO_POINTER(record.key), datatype);
    return 0;
}

static int read_definition(struct trace *trace, struct traced_process *process, int id,
                           struct error *error)
{
    switch (id) {
    case TRACE_RECORD_CALL:
        return read_call(trace, process, error);
    case TRACE_RECORD_SITE:
        return read_site(trace, process, error);
    case TRACE_RECORD_COMM:
        return read_comm(trace, process, error);
    case TRACE_RECORD_DATATYPE:
        return read_datatype(trace, process, error);
    default:
        return 0;
    }
}

int definitions_read_frame(struct trace *trace, struct traced_process *process,
                           const struct frame_place *place, struct trace_chunk_record *chunk,
                           struct error *error)
{
    if (trace_index_seek(trace->index, place, error) != 0)
        return -1;
    for (int id; (id = bundle_next(trace->index->reader, error)) != 0;) {
        if (id == TRACE_RECORD_CHUNK)
            return bundle_decode(trace->index->reader, &trace_chunk_type, chunk, error);
        if (id < 0 || read_definition(trace, process, id, error) != 0)
            return -1;
    }
    return error_set(error, "%s was cut while it was being read", place->path);
}
