/* The report's `placement`, and each rank's CPUs, threads, CPU time and memory. */
#include <math.h>

#include "aggregator/json.h"
#include "aggregator/rank_set.h"
#include "aggregator/render/format.h"
#include "aggregator/section.h"
#include "sampler/collector/counters/counter_records.h"

enum seat_fault {
    SHARING_CORE,
    UNBOUND,
    SPANNING_NUMA,
    CROWDED, /* more busy threads than cores, which another binding would cure */
    ROAMING, /* one busy thread that may move between NUMA nodes */
    SEAT_FAULTS,
};

static const char *const fault_keys[SEAT_FAULTS] = {"sharing_core", "unbound", "spanning_numa",
                                                    "crowded", "roaming"};

/* Small, since there may be a million. */
struct placed_rank {
    const char *cpus, *numa_nodes; /* NULL if the rank was not seen */
    uint64_t peak_memory_bytes;
    float cpu_seconds;
    float lost_share; /* of its busy threads' time, to the crowd on its CPUs; NAN if unknown */
    uint32_t threads;
    uint16_t busy_threads;
    uint8_t faults;
    bool uses_siblings; /* its crowd has more hardware threads than cores */
};

/* What one run's ranks saw of one node. */
struct placed_node {
    const struct node *node;
    struct placement_figures peaks;
    double cpu_seconds, seconds;
};

struct placement {
    struct placed_rank *ranks; /* by rank.index */
    GPtrArray *runs;           /* by run.number - 1: a GArray of struct placed_node */
};

static void *create(struct job *job)
{
    struct placement *placement = g_new(struct placement, 1);
    placement->ranks = g_new0(struct placed_rank, job->rank_count);
    placement->runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < job->runs->len; i++)
        g_ptr_array_add(placement->runs, g_array_new(FALSE, TRUE, sizeof(struct placed_node)));
    return placement;
}

static void destroy(void *state)
{
    struct placement *placement = state;
    g_free(placement->ranks);
    g_ptr_array_unref(placement->runs);
    g_free(placement);
}

static uint8_t find_faults(const struct placement_figures *seen)
{
    uint32_t available = seen->allocated_cores > 0 ? seen->allocated_cores : seen->node_cores;
    bool over = seen->crowd_threads > seen->cores;
    bool curable = seen->cores < available &&
                   (seen->covered_cores < available || seen->node_threads <= available);
    bool unbound = seen->cores > 1 && seen->cores >= seen->node_cores;
    bool spanning = seen->numa_nodes > 1;
    return (over && seen->crowd_ranks > 1) << SHARING_CORE | unbound << UNBOUND |
           spanning << SPANNING_NUMA | (over && curable) << CROWDED |
           (spanning && seen->busy_threads == 1 && seen->node_threads > 1) << ROAMING;
}

/* Waits for a CPU may have other causes too, so no more counts than the crowd can explain. */
static double lost_share_of(const struct placement_figures *seen)
{
    if (seen->ran_ns == 0 || seen->age_ns == 0)
        return NAN;
    double waited = (double)seen->waited_ns / (double)seen->age_ns / MAX(seen->busy_threads, 1);
    return fmax(0, fmin(waited, 1 - (double)seen->crowd_cpus / MAX(seen->crowd_threads, 1)));
}

static void add_to_node(GArray *nodes, const struct node *node, const struct rank *rank,
                        const struct placement_figures *seen)
{
    if (nodes->len == 0 || g_array_index(nodes, struct placed_node, nodes->len - 1).node != node)
        g_array_append_val(nodes, ((struct placed_node){.node = node, .peaks = *seen}));
    struct placed_node *placed = &g_array_index(nodes, struct placed_node, nodes->len - 1);
    struct placement_figures *peaks = &placed->peaks;
    peaks->covered_cores = MAX(peaks->covered_cores, seen->covered_cores);
    peaks->node_threads = MAX(peaks->node_threads, seen->node_threads);
    /* A spike between two visits shows only in the rank's own peak, beside file pages that the
     * kernel can drop. */
    uint64_t spike =
        seen->peak_memory_bytes - MIN(seen->mapped_file_bytes, seen->peak_memory_bytes);
    uint64_t held = MAX(seen->node_memory_bytes, spike);
    peaks->node_memory_bytes = MAX(peaks->node_memory_bytes, held);
    peaks->age_ns = MAX(peaks->age_ns, seen->age_ns);
    placed->cpu_seconds += (double)seen->cpu_ns / 1e9;
    placed->seconds = MAX(placed->seconds, rank->seconds);
}

static int read_record(void *state, struct node *node, struct rank *rank,
                       struct bundle_reader *reader, int id, struct error *error)
{
    struct placement *placement = state;
    struct placement_record record;
    if (id != (int)placement_record_type.id || rank == NULL)
        return 0;
    if (bundle_decode(reader, &placement_record_type, &record, error) < 0)
        return -1;
    const struct placement_figures *seen = &record.figures;
    double core_share = fmin(1, (double)seen->cores / MAX(seen->crowd_threads, 1));
    placement->ranks[rank->index] = (struct placed_rank){
        .cpus = record.cpus,
        .numa_nodes = record.numa_nodes,
        .peak_memory_bytes = seen->peak_memory_bytes,
        .cpu_seconds = (float)((double)seen->cpu_ns / 1e9),
        .lost_share = (float)lost_share_of(seen),
        .threads = seen->threads,
        .busy_threads = MIN(seen->busy_threads, UINT16_MAX),
        .faults = find_faults(seen),
        .uses_siblings = seen->crowd_cpus > seen->cores,
    };
    /* Waiting for a CPU is no sleep. */
    rank->mostly_slept =
        placement_was_seen_late(seen, rank->seconds) &&
        (double)seen->cpu_ns + (double)seen->waited_ns < ASLEEP_SHARE * (double)seen->age_ns;
    rank->has_busy_threads = seen->busy_threads > 1;
    if (seen->cores > 0)
        rank->cores = MAX(seen->busy_threads, 1) * core_share;
    add_to_node(placement->runs->pdata[rank->run->number - 1], node, rank, seen);
    return 0;
}

static json_t *describe_fault(const struct placement *placement, const struct run *run,
                              enum seat_fault fault)
{
    g_autoptr(GArray) ranks = ranks_create();
    const struct placed_rank *worst = NULL;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        const struct placed_rank *placed = &placement->ranks[rank->index];
        if (!(placed->faults & 1U << fault))
            continue;
        g_array_append_val(ranks, rank->rank);
        if (worst == NULL || placed->lost_share > worst->lost_share)
            worst = placed;
    }
    json_t *json = json_pack("{si so}", "count", (int)ranks->len, "ranks", ranks_as_json(ranks));
    if ((fault == CROWDED || fault == SHARING_CORE) && worst != NULL)
        json_object_set_new(json, "worst",
                            json_pack("{so si so sb}", "cpus", json_text(worst->cpus),
                                      "busy_threads", (int)worst->busy_threads, "lost_share",
                                      json_figure(worst->lost_share), "uses_siblings",
                                      worst->uses_siblings));
    return json;
}

/* Threads that started after the last visit still show in the CPU time. */
static double idle_cores_of(const struct placed_node *node)
{
    double used = MIN(node->peaks.node_threads, node->peaks.covered_cores);
    double lifetime = fmax(node->seconds, (double)node->peaks.age_ns / 1e9);
    if (lifetime > 0)
        used = fmax(used, fmin(round(node->cpu_seconds / lifetime), node->peaks.covered_cores));
    return fmax(0, node->peaks.allocated_cores - used);
}

static double fullness(const struct placed_node *node)
{
    return (double)node->peaks.node_memory_bytes / (double)MAX(node->peaks.memory_limit_bytes, 1);
}

static void describe_nodes(const GArray *nodes, json_t *json)
{
    static const char *const sources[] = {"node", "cgroup", "slurm"};
    double allocated = 0, idle = 0, gpus = 0;
    const struct placed_node *fullest = &g_array_index(nodes, struct placed_node, 0);
    for (guint i = 0; i < nodes->len; i++) {
        const struct placed_node *node = &g_array_index(nodes, struct placed_node, i);
        allocated += node->peaks.allocated_cores;
        idle += idle_cores_of(node);
        gpus += node->peaks.gpus;
        if (fullness(node) > fullness(fullest))
            fullest = node;
    }
    uint64_t limit = fullest->peaks.memory_limit_bytes;
    json_object_set_new(json, "allocated_cores", json_count(allocated > 0 ? allocated : NAN));
    json_object_set_new(json, "idle_cores", json_count(allocated > 0 ? idle : NAN));
    json_object_set_new(json, "allocated_gpus", json_count(gpus > 0 ? gpus : NAN));
    json_object_set_new(json, "fullest_node",
                        json_pack("{so so so ss}", "host", json_text(fullest->node->host),
                                  "used_bytes",
                                  json_count((double)fullest->peaks.node_memory_bytes),
                                  "limit_bytes", json_count(limit > 0 ? (double)limit : NAN),
                                  "limit_source", sources[fullest->peaks.limit_source]));
}

static void describe_ranks(const struct placement *placement, const struct run *run, json_t *json)
{
    unsigned seen = 0, threads = 0, busy_threads = 0;
    double cpu_seconds = 0, memory = 0, most_memory = -1;
    int32_t largest = -1;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        const struct placed_rank *placed = &placement->ranks[rank->index];
        if (placed->cpus == NULL)
            continue;
        seen++;
        threads = MAX(threads, placed->threads);
        busy_threads = MAX(busy_threads, placed->busy_threads);
        cpu_seconds += placed->cpu_seconds;
        memory += (double)placed->peak_memory_bytes;
        if ((double)placed->peak_memory_bytes > most_memory) {
            most_memory = (double)placed->peak_memory_bytes;
            largest = rank->rank;
        }
    }
    json_object_set_new(json, "ranks", json_integer(seen));
    json_object_set_new(json, "max_threads", json_integer(threads));
    json_object_set_new(json, "max_busy_threads", json_integer(busy_threads));
    json_object_set_new(json, "cpu_seconds", json_figure(cpu_seconds));
    json_object_set_new(json, "peak_memory",
                        json_pack("{so so si}", "mean_bytes", json_count(memory / MAX(seen, 1)),
                                  "max_bytes", json_count(most_memory), "max_rank", (int)largest));
}

static void describe(void *state, struct run *run, json_t *run_json, json_t *job_json)
{
    (void)job_json;
    const struct placement *placement = state;
    const GArray *nodes = placement->runs->pdata[run->number - 1];
    const char *problem = nodes->len == 0 ? "no collector saw a rank alive" : NULL;
    json_t *json = json_pack("{ss?}", "not_measured", problem);
    json_object_set_new(run_json, "placement", json);
    if (problem != NULL) {
        run_not_measured(run_json, "Placement and memory", "%s", problem);
        return;
    }
    describe_ranks(placement, run, json);
    for (enum seat_fault fault = 0; fault < SEAT_FAULTS; fault++)
        json_object_set_new(json, fault_keys[fault], describe_fault(placement, run, fault));
    describe_nodes(nodes, json);
}

static void append_to_rank(void *state, const struct rank *rank, GString *row)
{
    const struct placed_rank *placed = &((const struct placement *)state)->ranks[rank->index];
    if (placed->cpus == NULL)
        return;
    json_append_text(append_string(row, ",\"cpus\":"), placed->cpus);
    json_append_text(append_string(row, ",\"numa_nodes\":"), placed->numa_nodes);
    append_integer(append_string(row, ",\"threads\":"), placed->threads);
    json_append_number(append_string(row, ",\"cpu_seconds\":"), placed->cpu_seconds);
    append_integer(append_string(row, ",\"peak_memory_bytes\":"),
                   (int64_t)placed->peak_memory_bytes);
}

static void print_rank(const json_t *rank, GString *out)
{
    if (json_get_text(rank, "cpus") == NULL)
        return;
    g_string_append(out, "\nPlacement and memory\n");
    text_paragraph(out, "  ", "CPUs %s on NUMA node %s; threads: %.0f; CPU time %s; peak memory %s",
                   json_get_text(rank, "cpus"), json_get_text(rank, "numa_nodes"),
                   json_get_number(rank, "threads"),
                   format_seconds(json_get_number(rank, "cpu_seconds")).text,
                   format_bytes(json_get_number(rank, "peak_memory_bytes")).text);
}

static void print_binding(const json_t *placement, GString *out)
{
    static const char *const words[] = {"share a core", "unbound", "span NUMA nodes"};
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t fault = 0; fault < G_N_ELEMENTS(words); fault++) {
        double count = json_get_number(json_object_get(placement, fault_keys[fault]), "count");
        if (count > 0)
            g_string_append_printf(line, "%s%s %s", line->len > 0 ? ", " : "",
                                   format_count(count).text, words[fault]);
    }
    if (line->len == 0)
        g_string_append(line, "all bound, none shares a core");
    if (json_get_number(placement, "idle_cores") > 0)
        g_string_append_printf(line, ". Idle: %s of %s allocated cores",
                               format_count(json_get_number(placement, "idle_cores")).text,
                               format_count(json_get_number(placement, "allocated_cores")).text);
    text_paragraph(out, "  ", "Ranks: %s. Busy threads in a rank: up to %.0f.", line->str,
                   json_get_number(placement, "max_busy_threads"));
}

static void print_rank_lists(const json_t *placement, GString *out)
{
    static const char *const leads[] = {
        "  Sharing a core: ", "  Unbound: ", "  Spanning NUMA nodes: "};
    for (size_t fault = 0; fault < G_N_ELEMENTS(leads); fault++) {
        const json_t *found = json_object_get(placement, fault_keys[fault]);
        g_autoptr(GArray) ranks = ranks_from_json(json_object_get(found, "ranks"));
        if (ranks->len == 0)
            continue;
        g_autofree char *list = ranks_in_ranges(ranks, ',');
        text_paragraph(out, leads[fault], "%s%s", list,
                       json_get_number(found, "count") > ranks->len ? ",..." : "");
    }
}

static void print(const struct text_view *view, GString *out)
{
    const json_t *placement = json_object_get(view->run, "placement");
    const json_t *memory = json_object_get(placement, "peak_memory");
    const json_t *node = json_object_get(placement, "fullest_node");
    if (view->rank != NULL)
        print_rank(view->rank, out);
    if (view->rank != NULL || memory == NULL)
        return;
    bool is_narrowed = view->node != NULL || view->executable != NULL;
    g_string_append_printf(out, "\nPlacement and memory%s\n",
                           is_narrowed ? " of the whole run" : "");
    print_binding(placement, out);
    if (view->all)
        print_rank_lists(placement, out);
    text_paragraph(
        out, "  ", "Peak memory: %s on average, %s on rank %.0f. Fullest node: >=%s of %s.",
        format_bytes(json_get_number(memory, "mean_bytes")).text,
        format_bytes(json_get_number(memory, "max_bytes")).text,
        json_get_number(memory, "max_rank"), format_bytes(json_get_number(node, "used_bytes")).text,
        format_bytes(json_get_number(node, "limit_bytes")).text);
}

const struct section placement_section = {
    .name = "placement",
    .order = SECTION_ORDER_PLACEMENT,
    .create = create,
    .destroy = destroy,
    .read = read_record,
    .describe = describe,
    .append_to_rank = append_to_rank,
    .print = print,
};
