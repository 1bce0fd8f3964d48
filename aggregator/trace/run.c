/* Opens one run of a job's trace. */
#include "aggregator/trace/run.h"

#include "aggregator/deliveries.h"
#include "aggregator/runs.h"
#include "aggregator/trace/align.h"
#include "aggregator/trace/definitions.h"
#include "common/log.h"

#define MOST_RUNS_NAMED 20

static uint32_t node_of(struct trace *trace, const struct indexed_process *process)
{
    guint node = trace->clocks->len;
    while (node-- > 0) {
        const struct node_clock *clock = trace->clocks->pdata[node];
        if (clock->host == process->host && clock->kind == process->record.clock)
            return node;
    }
    g_ptr_array_add(trace->clocks, node_clock_create(process->host, process->record.clock));
    return trace->clocks->len - 1;
}

static struct trace_rank describe_rank(const struct indexed_process *process)
{
    struct trace_rank rank = {process->record.rank, process->host, process->record.executable,
                              process->threads->len, true};
    for (guint i = 0; i < process->threads->len; i++)
        rank.complete &= g_array_index(process->threads, struct indexed_thread, i).closed;
    return rank;
}

static void add_processes(struct trace *trace, const GPtrArray *run)
{
    struct trace_rank *ranks = g_new(struct trace_rank, run->len);
    trace->processes = g_new0(struct traced_process, run->len);
    trace->summary.ranks = ranks;
    trace->summary.rank_count = run->len;
    for (guint i = 0; i < run->len; i++) {
        const struct indexed_process *indexed = run->pdata[i];
        struct traced_process *process = &trace->processes[i];
        *process =
            (struct traced_process){indexed, indexed->record.rank, .node = node_of(trace, indexed)};
        g_hash_table_insert(trace->process_of_rank, GINT_TO_POINTER(process->rank), process);
        struct node_clock *clock = trace->clocks->pdata[process->node];
        g_array_append_vals(clock->anchors, indexed->anchors->data, indexed->anchors->len);
        ranks[i] = describe_rank(indexed);
    }
    const struct trace_process_record *first = &((struct indexed_process *)run->pdata[0])->record;
    for (guint node = 0; node < trace->clocks->len; node++)
        node_clock_settle(trace->clocks->pdata[node], first->started.realtime_ns);
    trace->summary.size = first->size;
    trace->summary.nodes = trace->clocks->len;
}

/* Matching needs all members of a communicator before the first event. */
static int survey_thread(struct trace *trace, struct traced_process *process, const GArray *frames,
                         struct error *error)
{
    uint64_t position = 0;
    for (guint i = 0; i < frames->len; i++) {
        struct trace_chunk_record record;
        if (definitions_read_frame(trace, process, &g_array_index(frames, struct frame_place, i),
                                   &record, error) != 0)
            return -1;
        if (record.first >= position)
            trace->summary.events += record.chunk.calls + (record.first > position);
        trace->summary.holes += record.first > position;
        position = MAX(position, record.first + record.chunk.events);
    }
    return 0;
}

static int survey(struct trace *trace, struct error *error)
{
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        const GArray *threads = trace->processes[i].indexed->threads;
        for (guint t = 0; t < threads->len; t++) {
            if (survey_thread(trace, &trace->processes[i],
                              g_array_index(threads, struct indexed_thread, t).frames, error) != 0)
                return -1;
        }
    }
    return 0;
}

struct trace_span trace_span(struct trace *trace)
{
    struct trace_span span = {INT64_MAX, INT64_MIN, INT64_MIN};
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        const struct indexed_process *indexed = trace->processes[i].indexed;
        struct node_clock *clock = trace->clocks->pdata[trace->processes[i].node];
        if (indexed->first_tick > indexed->last_tick)
            continue;
        uint64_t busy_tick = MAX(indexed->first_tick, indexed->last_busy_tick);
        span.from = MIN(span.from, node_clock_time(clock, indexed->first_tick));
        span.to = MAX(span.to, node_clock_time(clock, indexed->last_tick));
        span.busy_to = MAX(span.busy_to, node_clock_time(clock, busy_tick));
    }
    return span.from <= span.to ? span : (struct trace_span){0};
}

static void set_origin(struct trace *trace)
{
    const struct trace_span span = trace_span(trace);
    trace->origin = span.from;
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        const struct traced_process *process = &trace->processes[i];
        uint64_t began = process->indexed->record.init_returned;
        if (began != 0)
            trace->origin =
                MIN(trace->origin, node_clock_time(trace->clocks->pdata[process->node], began));
    }
    trace->summary.from = span.from - trace->origin;
    trace->summary.to = span.to - trace->origin;
}

struct trace *trace_open_indexed(struct trace_index *index, struct symbols *symbols,
                                 const struct indexed_run *run, struct error *error)
{
    struct trace *trace = g_new0(struct trace, 1);
    trace->index = index;
    trace->symbols = symbols;
    trace->summary.run = run->number;
    trace->summary.runs = index->runs->len;
    trace->summary.untraced_ranks = run->untraced;
    trace->process_of_rank = g_hash_table_new(NULL, NULL);
    trace->clocks = g_ptr_array_new_with_free_func((GDestroyNotify)node_clock_destroy);
    add_processes(trace, run->processes);
    definitions_create(trace);
    if (survey(trace, error) != 0 || trace_align(trace, error) != 0) {
        trace_close(trace);
        return NULL;
    }
    set_origin(trace);
    return trace;
}

static int explain_absence(const struct trace_index *index, const char *results_folder,
                           size_t number, struct error *error)
{
    if (index->runs->len == 0 && index->paths->len > 0)
        return error_set(error, "no events can be read from the trace files in %s", results_folder);
    if (index->runs->len == 0)
        return error_set(error,
                         "%s holds no trace. To record one, add `trace` to the SPEC: "
                         "--mpiprof=adaptive,trace",
                         results_folder);
    g_autoptr(GString) traced = g_string_new(NULL);
    for (guint i = 0; i < index->runs->len && i < MOST_RUNS_NAMED; i++) {
        const struct indexed_run *run = index->runs->pdata[i];
        g_string_append_printf(traced, "%s%u", i > 0 ? ", " : "", run->number);
    }
    return error_set(error, "the job has no trace of run %zu. Traced runs: %s%s", number,
                     traced->str, index->runs->len > MOST_RUNS_NAMED ? ", ..." : "");
}

static struct trace_index *load_index(const char *results_folder)
{
    struct error no_bundles;
    struct job *job = job_read_runs(results_folder, &no_bundles);
    struct trace_index *index = trace_index_load(results_folder, job);
    /* The bundles give the runs their numbers, and tell which ranks were sampled. */
    if (job != NULL)
        job_warn_of_problems(job);
    else if (deliveries_were_reported(results_folder) && index->runs->len > 0)
        log_warning(
            "the bundles are gone from %s, so runs may have other numbers than in the report",
            results_folder);
    job_destroy(job);
    return index;
}

static void warn_if_partial(const struct trace_summary *summary)
{
    size_t cut = 0;
    const struct trace_rank *example = NULL;
    for (size_t i = summary->rank_count; i-- > 0;) {
        if (!summary->ranks[i].complete) {
            example = &summary->ranks[i];
            cut++;
        }
    }
    if (example != NULL)
        log_warning("the trace is partial: it stops early on %zu of %zu ranks, first on rank %d",
                    cut, summary->rank_count, example->rank);
    if (summary->untraced_ranks > 0)
        log_warning("the trace is partial: it has nothing of %zu of the sampled ranks",
                    summary->untraced_ranks);
}

struct trace *trace_open(const char *results_folder, size_t number, struct error *error)
{
    struct trace_index *index = load_index(results_folder);
    struct symbols *symbols = symbols_create();
    for (guint i = 0; i < index->problems->len; i++)
        log_warning("%s", (const char *)index->problems->pdata[i]);
    struct trace *trace = NULL;
    const struct indexed_run *run = trace_index_find_run(index, number);
    if (run != NULL)
        trace = trace_open_indexed(index, symbols, run, error);
    else
        explain_absence(index, results_folder, number, error);
    if (trace == NULL) {
        symbols_destroy(symbols);
        trace_index_destroy(index);
        return NULL;
    }
    trace->owns_index = true;
    warn_if_partial(&trace->summary);
    return trace;
}

void trace_close(struct trace *trace)
{
    if (trace == NULL)
        return;
    definitions_destroy(trace);
    g_ptr_array_unref(trace->clocks);
    g_hash_table_destroy(trace->process_of_rank);
    g_free(trace->processes);
    g_free((void *)trace->summary.ranks);
    if (trace->owns_index) {
        symbols_destroy(trace->symbols);
        trace_index_destroy(trace->index);
    }
    g_free(trace);
}

bool trace_is_partial(const struct trace *trace)
{
    const struct trace_summary *summary = &trace->summary;
    bool is_partial =
        trace->index->problems->len > 0 || summary->holes > 0 || summary->untraced_ranks > 0;
    for (size_t i = 0; i < summary->rank_count; i++)
        is_partial |= !summary->ranks[i].complete;
    return is_partial;
}

const struct trace_summary *trace_summary(const struct trace *trace)
{
    return &trace->summary;
}
