#include "aggregator/runs.h"

#include <math.h>
#include <string.h>

#include "aggregator/deliveries.h"
#include "aggregator/process.h"
#include "aggregator/record_walk.h"
#include "aggregator/symbols.h"
#include "common/log.h"

struct scan {
    struct job *job;
    struct node *node;
};

static double seconds_between(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? (double)(to_ns - from_ns) * 1e-9 : 0;
}

static double call_seconds(const struct bundle_rank *record, uint64_t entered, uint64_t returned)
{
    if (entered == 0)
        return NAN;
    return seconds_between(entered, returned != 0 ? returned : record->ended_at);
}

static struct rank rank_of(const struct bundle_rank *record, double started)
{
    bool has_mpi = record->state >= RANK_RUNNING;
    uint64_t began = has_mpi ? record->init_returned_at : record->started_at;
    uint64_t ended =
        record->finalize_entered_at != 0 ? record->finalize_entered_at : record->ended_at;
    return (struct rank){
        .rank = MAX(record->rank, 0),
        .pid = record->pid,
        .flags = record->flags,
        .started_at = record->started_at,
        .state = record->state,
        .finished = record->state >= RANK_FINALIZING,
        .began = started + seconds_between(record->started_at, began),
        .ended = started + seconds_between(record->started_at, MAX(began, ended)),
        .seconds = seconds_between(began + record->paused_ns, ended),
        .idle_seconds = record->idle_known ? (double)record->idle_ns * 1e-9 : NAN,
        .cores = 1,
        .mpi_seconds = NAN,
        .compute_seconds = NAN,
        .open_call = {.peer = PEER_NONE, .seconds = NAN},
    };
}

static void add_process(struct scan *scan, const struct bundle_rank *record)
{
    double started = (double)record->started_realtime_ns * 1e-9;
    struct process *process = g_new(struct process, 1);
    *process = (struct process){
        .rank = rank_of(record, started),
        .world_key = record->world_key,
        .executable = record->executable,
        .library = record->library,
        .plan = record->plan,
        .started = started,
        .size = MAX(record->size, 0),
        .launcher_rank = record->launcher_rank,
        .launcher_size = record->launcher_size,
        .step_id = record->step_id,
        .lanes = record->lanes,
        .abi = (uint8_t)record->abi,
        .watch = (uint8_t)record->watch,
        .end = (uint8_t)record->end,
        .paused_seconds = (float)((double)record->paused_ns * 1e-9),
        .init_seconds =
            (float)call_seconds(record, record->init_entered_at, record->init_returned_at),
        .finalize_seconds =
            (float)call_seconds(record, record->finalize_entered_at, record->finalize_returned_at),
    };
    process->rank.node = scan->node;
    process->rank.process = process;
    g_ptr_array_add(scan->job->processes, process);
    g_hash_table_add(scan->node->ranks, &process->rank);
}

static void scan_frame(void *data, struct node *node)
{
    ((struct scan *)data)->node = node;
}

/* It is a problem of the job's: what was lost may have been a whole run. */
static int raise_note(struct scan *scan, struct error *error)
{
    struct bundle_note note;
    if (bundle_decode(scan->job->reader, &bundle_note_type, &note, error) < 0)
        return -1;
    return error_set(error, "on %s, %s", scan->node->host, note.text);
}

static int scan_record(void *data, int id, struct error *error)
{
    struct scan *scan = data;
    if (id == BUNDLE_NOTE)
        return raise_note(scan, error);
    if (id != BUNDLE_RANK)
        return 0;
    struct bundle_rank record;
    if (bundle_decode(scan->job->reader, &bundle_rank_type, &record, error) < 0)
        return -1;
    if (record.rank == INT32_MAX || (record.size > 0 && record.rank >= record.size))
        return error_set(error, "rank %d is outside its world of %d", record.rank, record.size);
    struct rank key = {.pid = record.pid, .started_at = record.started_at};
    if (!g_hash_table_contains(scan->node->ranks, &key))
        add_process(scan, &record);
    return 0;
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *list_node_files(const char *results, const char *suffix)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_build_filename(results, BUNDLE_FOLDER, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        if (*name != '.' && g_str_has_suffix(name, suffix))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

static int compare_nodes(const void *left, const void *right)
{
    return strverscmp((*(struct node *const *)left)->host, (*(struct node *const *)right)->host);
}

static void destroy_node(void *data)
{
    struct node *node = data;
    g_hash_table_unref(node->ranks);
    g_free(node);
}

static void destroy_run(void *data)
{
    struct run *run = data;
    g_ptr_array_unref(run->ranks);
    g_ptr_array_unref(run->executables);
    g_free(run);
}

struct job *job_read_runs(const char *results, struct error *error)
{
    struct job *job = g_new0(struct job, 1);
    job->results = g_strdup(results);
    job->nodes = g_ptr_array_new_with_free_func(destroy_node);
    job->runs = g_ptr_array_new_with_free_func(destroy_run);
    job->problems = g_ptr_array_new_with_free_func(g_free);
    job->symbols = symbols_create();
    job->reader = bundle_reader_create();
    job->nodes_by_host = g_hash_table_new(g_str_hash, g_str_equal);
    job->bundle_paths = list_node_files(results, BUNDLE_SUFFIX);
    job->processes = g_ptr_array_new_with_free_func(g_free);

    if (job->bundle_paths->len == 0) {
        error_set(error, "%s holds no data of any node", results);
        job_destroy(job);
        return NULL;
    }
    static const struct record_visitor visitor = {scan_frame, scan_record};
    walk_records(job, &visitor, &(struct scan){.job = job});
    g_ptr_array_sort(job->nodes, compare_nodes);
    for (guint i = 0; i < job->nodes->len; i++)
        ((struct node *)job->nodes->pdata[i])->index = i;
    group_into_runs(job);

    double start = INFINITY;
    for (guint i = 0; i < job->runs->len; i++)
        start = MIN(start, ((struct run *)job->runs->pdata[i])->began);
    symbols_set_job_start(job->symbols, start);
    return job;
}

void job_warn_of_problems(struct job *job)
{
    json_decref(deliveries_check(job));
    for (guint i = 0; i < job->problems->len; i++)
        log_warning("%s", (const char *)job->problems->pdata[i]);
}

void job_destroy(struct job *job)
{
    if (job == NULL)
        return;
    g_ptr_array_unref(job->runs);
    g_ptr_array_unref(job->nodes);
    g_ptr_array_unref(job->processes);
    g_ptr_array_unref(job->bundle_paths);
    g_ptr_array_unref(job->problems);
    g_hash_table_unref(job->nodes_by_host);
    symbols_destroy(job->symbols);
    bundle_reader_destroy(job->reader);
    g_free((char *)job->results);
    g_free(job);
}

struct rank *node_find_rank(const struct node *node, int32_t pid, uint64_t started_at)
{
    struct rank key = {.pid = pid, .started_at = started_at};
    struct rank *rank = g_hash_table_lookup(node->ranks, &key);
    return rank != NULL && rank->run != NULL ? rank : NULL;
}

struct rank *run_find_rank(const struct run *run, int32_t rank)
{
    struct rank *const *ranks = (struct rank *const *)run->ranks->pdata;
    guint low = 0, high = run->ranks->len;
    if (high == (guint)run->size)
        return rank >= 0 && rank < run->size ? ranks[rank] : NULL;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (ranks[middle]->rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low < run->ranks->len && ranks[low]->rank == rank ? ranks[low] : NULL;
}
