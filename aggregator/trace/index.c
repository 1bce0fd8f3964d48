#include "aggregator/trace/index.h"

#include <string.h>

#include "aggregator/runs.h"
#include "aggregator/trace/grouping.h"

#define ANCHOR_SPACING_NS 5000000000ULL
#define MOST_PROBLEMS 20

static void process_free(void *data)
{
    struct indexed_process *process = data;
    for (guint i = 0; i < process->threads->len; i++)
        g_array_unref(g_array_index(process->threads, struct indexed_thread, i).frames);
    g_array_unref(process->threads);
    g_array_unref(process->anchors);
    g_free(process);
}

static struct indexed_process *find_process(struct trace_index *index, GHashTable *by_name,
                                            const struct trace_process_record *record)
{
    const char *host = bundle_reader_node(index->reader);
    g_autofree char *name = g_strdup_printf("%d %" G_GUINT64_FORMAT " %s", record->pid,
                                            record->started.monotonic_ns, host);
    struct indexed_process *process = g_hash_table_lookup(by_name, name);
    if (process != NULL)
        return process;
    process = g_new0(struct indexed_process, 1);
    process->host = host;
    process->first_tick = UINT64_MAX;
    process->threads = g_array_new(FALSE, FALSE, sizeof(struct indexed_thread));
    process->anchors = g_array_new(FALSE, FALSE, sizeof(struct clock_anchor));
    g_array_append_val(process->anchors, record->started);
    g_ptr_array_add(index->processes, process);
    g_hash_table_insert(by_name, g_steal_pointer(&name), process);
    return process;
}

/* The newest anchor is always kept; it replaces the one before unless that stands far enough. */
static void add_anchor(GArray *anchors, struct clock_anchor anchor)
{
    const struct clock_anchor *last =
        &g_array_index(anchors, struct clock_anchor, anchors->len - 1);
    if (anchor.ticks <= last->ticks || anchor.monotonic_ns <= last->monotonic_ns)
        return;
    if (anchors->len > 1 && last->monotonic_ns - last[-1].monotonic_ns < ANCHOR_SPACING_NS)
        g_array_set_size(anchors, anchors->len - 1);
    g_array_append_val(anchors, anchor);
}

static struct indexed_thread *find_thread(GArray *threads, uint32_t key)
{
    guint at = 0;
    while (at < threads->len && g_array_index(threads, struct indexed_thread, at).key < key)
        at++;
    if (at == threads->len || g_array_index(threads, struct indexed_thread, at).key != key) {
        const struct indexed_thread thread = {
            key, g_array_new(FALSE, FALSE, sizeof(struct frame_place)), false};
        g_array_insert_val(threads, at, thread);
    }
    return &g_array_index(threads, struct indexed_thread, at);
}

static void add_chunk(struct indexed_process *process, const struct trace_chunk_record *record,
                      const struct frame_place *place)
{
    struct indexed_thread *thread = find_thread(process->threads, record->thread);
    g_array_append_vals(thread->frames, place, 1);
    thread->closed |= record->last;
    if (record->chunk.calls > 0) {
        process->first_tick = MIN(process->first_tick, record->chunk.start);
        process->last_tick = MAX(process->last_tick, record->chunk.end);
        if (!record->last)
            process->last_busy_tick = MAX(process->last_busy_tick, record->chunk.end);
    }
}

static void add_problem(struct trace_index *index, const struct error *error)
{
    if (index->problems->len < MOST_PROBLEMS)
        g_ptr_array_add(index->problems, g_strdup(error->text));
}

static int read_record(struct trace_index *index, GHashTable *by_name, int id,
                       struct indexed_process **process, struct error *error)
{
    if (id == TRACE_RECORD_PROCESS) {
        struct trace_process_record record;
        *process = NULL;
        if (bundle_decode(index->reader, &trace_process_type, &record, error) != 0)
            return -1;
        *process = find_process(index, by_name, &record);
        (*process)->record = record;
        add_anchor((*process)->anchors, record.written);
    } else if (id == TRACE_RECORD_CHUNK && *process != NULL) {
        struct trace_chunk_record record;
        if (bundle_decode(index->reader, &trace_chunk_type, &record, error) != 0)
            return -1;
        const struct frame_place place = {index->open_path,
                                          bundle_reader_frame_offset(index->reader), record.first};
        add_chunk(*process, &record, &place);
        *process = NULL;
    }
    return id < 0 ? -1 : 0;
}

static void read_file(struct trace_index *index, GHashTable *by_name, const char *path)
{
    struct error error;
    const struct frame_place start = {.path = path};
    if (trace_index_seek(index, &start, &error) != 0) {
        add_problem(index, &error);
        return;
    }
    struct indexed_process *process = NULL;
    for (int id; (id = bundle_next(index->reader, &error)) != 0;) {
        if (read_record(index, by_name, id, &process, &error) != 0)
            add_problem(index, &error);
    }
}

static int compare_frames(const void *a, const void *b)
{
    return COMPARE(((const struct frame_place *)a)->first, ((const struct frame_place *)b)->first);
}

static void sort_frames(void *data, void *unused G_GNUC_UNUSED)
{
    const struct indexed_process *process = data;
    for (guint t = 0; t < process->threads->len; t++)
        g_array_sort(g_array_index(process->threads, struct indexed_thread, t).frames,
                     compare_frames);
}

struct trace_index *trace_index_load(const char *results_folder, const struct job *job)
{
    struct trace_index *index = g_new0(struct trace_index, 1);
    index->reader = bundle_reader_create();
    index->paths = list_node_files(results_folder, TRACE_SUFFIX);
    index->processes = g_ptr_array_new_with_free_func(process_free);
    index->problems = g_ptr_array_new_with_free_func(g_free);

    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < index->paths->len; i++)
        read_file(index, by_name, index->paths->pdata[i]);
    g_ptr_array_foreach(index->processes, sort_frames, NULL);
    index->runs = trace_group_processes(index->processes, job);
    return index;
}

void trace_index_destroy(struct trace_index *index)
{
    if (index == NULL)
        return;
    g_ptr_array_unref(index->problems);
    g_ptr_array_unref(index->runs);
    g_ptr_array_unref(index->processes);
    g_ptr_array_unref(index->paths);
    bundle_reader_destroy(index->reader);
    g_free(index);
}

const struct indexed_run *trace_index_find_run(const struct trace_index *index, size_t number)
{
    for (guint i = 0; i < index->runs->len; i++) {
        const struct indexed_run *run = index->runs->pdata[i];
        if (run->number == number || number == 0)
            return run;
    }
    return NULL;
}

int trace_index_seek(struct trace_index *index, const struct frame_place *place,
                     struct error *error)
{
    if (index->open_path != place->path) {
        index->open_path = NULL;
        if (bundle_reader_open(index->reader, place->path, error) != 0)
            return -1;
        index->open_path = place->path;
    }
    bundle_reader_seek(index->reader, place->offset);
    return 0;
}
