/* How the job uses its cores and its memory, from `placement` and `counters`. */
#include "aggregator/findings/rules.h"

#define IDLE_SHARE 0.25
#define NEAR_LIMIT_SHARE 0.9

/* In a shorter run the kernel has hardly moved anything. */
#define ROAMING_SECONDS 30

/* Sharing cores is only a fault if the ranks wait much. */
#define WAITING_EFFICIENCY 0.6

#define STALLED_IPC 1.0
#define STALLED_SHARE 0.5
#define STALLED_IPC_ALONE 0.6 /* where stalls cannot be counted */
#define BYTES_PER_CORE_SECOND 1e9
#define COMPUTE_SHARE 0.5

static const json_t *of_placement(const struct facts *facts, const char *key)
{
    return json_object_get(json_object_get(facts->json, "placement"), key);
}

static struct finding *about_ranks(const json_t *fault, const char *title)
{
    struct finding *finding = finding_create("%s", title);
    finding_set_ranks_from_json(finding, json_object_get(fault, "ranks"));
    finding->rank_count = json_get_number(fault, "count");
    return finding;
}

/* They are the binding's fault, and are measured where its other cost is not. */
static void take_over_idle_cores(struct finding *finding, const struct facts *facts)
{
    struct finding *idle = find_idle_cores(facts);
    if (idle == NULL)
        return;
    finding_say(finding, "%s.", idle->title);
    finding->explains = "idle_cores ";
    finding->share = idle->share;
    finding->core_seconds = idle->core_seconds;
    finding_destroy(idle);
}

static struct finding *crowded(const struct facts *facts, const json_t *fault)
{
    const json_t *worst = json_object_get(fault, "worst");
    double lost = json_get_number(worst, "lost_share");
    double threads = json_get_number(worst, "busy_threads");
    struct finding *finding = about_ranks(
        fault, threads > 1 ? "Threads are crowded onto too few cores" : "Ranks share a core");
    finding_say(finding,
                "%s had more busy threads than cores, while other cores of the job were free.",
                ranks_in_words(finding->ranks, finding->rank_count, true).text);
    if (lost >= FINDING_SHARE) {
        finding_say(finding, "Those bound to CPU %s waited for their turn for %s of the time.",
                    json_get_text(worst, "cpus"), format_share(lost).text);
        /* The run's own cores are only those that it was confined to. */
        finding->share = lost;
        finding->core_seconds =
            lost * facts->run->seconds * fmax(facts->cores, facts->run->ranks->len * threads);
    } else {
        finding_say(finding, isnan(lost)
                                 ? "What that cost was not measured."
                                 : "They ran side by side on a core's hardware threads, "
                                   "which slows each down by an amount that was not measured.");
        take_over_idle_cores(finding, facts);
    }
    if (threads > 1)
        finding_advise(
            finding,
            "Give each rank a core for each thread: srun --cpus-per-task=%.0f, or mpirun "
            "--map-by slot:PE=%.0f.",
            threads, threads);
    else
        finding_advise(finding, "Bind each rank to a core of its own: srun --cpu-bind=cores "
                                "--hint=nomultithread, or mpirun --bind-to core.");
    finding_add_evidence(finding, "busy_threads", threads);
    return finding;
}

static struct finding *roaming(const json_t *fault)
{
    struct finding *finding = about_ranks(fault, "Ranks are not bound to a NUMA node");
    finding_say(finding, "%s may move between NUMA nodes, away from their memory.",
                ranks_in_words(finding->ranks, finding->rank_count, true).text);
    finding_advise(finding, "Bind the ranks with srun --cpu-bind=cores or mpirun --bind-to core, "
                            "and compare the two runs with mpiprof diff.");
    return finding;
}

/* What it cost cannot be told apart from the waits that it causes. */
static struct finding *oversubscribed(const json_t *fault)
{
    struct finding *finding = about_ranks(fault, "There are more ranks and threads than cores");
    finding_say(
        finding,
        "%s took turns on shared cores, and a rank that is not running keeps the others waiting.",
        ranks_in_words(finding->ranks, finding->rank_count, true).text);
    finding_advise(finding, "Start no more ranks and threads than there are cores (srun "
                            "--hint=nomultithread, and no --overcommit). Until then, waits say "
                            "little about the program.");
    return finding;
}

/* Ranks that sleep, or have a hardware thread each, take no turns. Older records do not tell. */
static bool may_take_turns(const json_t *fault)
{
    return json_get_number(fault, "count") > 0 &&
           !(json_get_number(json_object_get(fault, "worst"), "lost_share") < FINDING_SHARE);
}

struct finding *find_bad_binding(const struct facts *facts)
{
    const json_t *fault = of_placement(facts, "crowded");
    if (may_take_turns(fault) ||
        json_is_true(json_object_get(json_object_get(fault, "worst"), "uses_siblings")))
        return crowded(facts, fault);
    fault = of_placement(facts, "sharing_core");
    if (may_take_turns(fault) && facts->run->efficiency.communication.high < WAITING_EFFICIENCY)
        return oversubscribed(fault);
    fault = of_placement(facts, "roaming");
    if (json_get_number(fault, "count") > 0 && facts->run->seconds >= ROAMING_SECONDS)
        return roaming(fault);
    return NULL;
}

static double fullness(const json_t *node)
{
    return json_get_number(node, "used_bytes") / json_get_number(node, "limit_bytes");
}

struct finding *find_idle_cores(const struct facts *facts)
{
    double allocated = json_number_value(of_placement(facts, "allocated_cores"));
    double idle = json_number_value(of_placement(facts, "idle_cores"));
    /* Cores come with the GPUs, which do the work. */
    bool has_gpus = json_number_value(of_placement(facts, "allocated_gpus")) > 0;
    if (idle == 0 || idle < IDLE_SHARE * allocated || has_gpus)
        return NULL;
    struct finding *finding = finding_create("%s of %s allocated cores stayed idle",
                                             format_count(idle).text, format_count(allocated).text);
    finding_say(finding, "The ranks and their threads kept at most %s busy.",
                format_count(allocated - idle).text);
    if (fullness(of_placement(facts, "fullest_node")) * allocated > allocated - idle)
        finding_advise(finding, "More ranks would not fit into the memory: give the idle cores to "
                                "threads (OMP_NUM_THREADS), or ask for fewer.");
    else
        finding_advise(finding, "Start more ranks (--ntasks-per-node), set OMP_NUM_THREADS to "
                                "--cpus-per-task, or ask for fewer cores.");
    finding->share = idle / allocated;
    finding->core_seconds = idle * facts->run->seconds;
    finding_add_evidence(finding, "allocated_cores", allocated);
    finding_add_evidence(finding, "idle_cores", idle);
    return finding;
}

static GArray *ranks_on(const struct run *run, const char *host)
{
    GArray *ranks = ranks_create();
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (g_strcmp0(rank->node->host, host) == 0)
            g_array_append_val(ranks, rank->rank);
    }
    return ranks;
}

struct finding *find_memory_near_limit(const struct facts *facts)
{
    const json_t *node = of_placement(facts, "fullest_node");
    const json_t *peak = of_placement(facts, "peak_memory");
    if (!(fullness(node) >= NEAR_LIMIT_SHARE))
        return NULL;
    double used = json_get_number(node, "used_bytes"), limit = json_get_number(node, "limit_bytes");
    struct finding *finding =
        finding_create("Memory reached %.0f%% of the limit", 100 * fullness(node));
    finding_say(finding, "The ranks on %s held %s of %s. The largest, rank %.0f, peaked at %s.",
                json_get_text(node, "host"), format_bytes(used).text, format_bytes(limit).text,
                json_get_number(peak, "max_rank"),
                format_bytes(json_get_number(peak, "max_bytes")).text);
    finding_say(finding, facts->run->complete ? "A little more, and the whole run is lost."
                                              : "That may be why the run did not finish.");
    if (g_strcmp0(json_get_text(node, "limit_source"), "node") == 0)
        finding_advise(finding, "Spread the ranks over more nodes (--nodes, --ntasks-per-node).");
    else
        finding_advise(finding, "Ask for --mem=%.0fM, or spread the ranks over more nodes.",
                       ceil(1.25 * used / (1 << 20)));
    g_autoptr(GArray) ranks = ranks_on(facts->run, json_get_text(node, "host"));
    finding_set_ranks(finding, ranks);
    finding_set_share(finding, facts, 1);
    finding_add_evidence(finding, "used_bytes", used);
    finding_add_evidence(finding, "limit_bytes", limit);
    return finding;
}

static double metric_of(const json_t *node_type, const char *name)
{
    size_t i;
    json_t *metric;
    json_array_foreach(json_object_get(node_type, "metrics"), i, metric)
    {
        if (g_strcmp0(json_get_text(metric, "name"), name) == 0)
            return json_get_number(metric, "value");
    }
    return NAN;
}

static struct finding *memory_bound_on(const struct facts *facts, const json_t *type,
                                       double compute_share)
{
    double ipc = metric_of(type, "ipc"), stalled = metric_of(type, "backend_bound");
    double bandwidth = metric_of(type, "memory_bandwidth");
    bool stalls =
        isnan(stalled) ? ipc < STALLED_IPC_ALONE : ipc < STALLED_IPC && stalled >= STALLED_SHARE;
    if (!stalls || !(bandwidth * facts->run->ranks->len >= BYTES_PER_CORE_SECOND * facts->cores))
        return NULL;
    struct finding *finding = finding_create("The cores mostly wait for memory");
    finding_say(finding,
                "On %s, a rank completes %s instructions a cycle and reads about %s/s from memory.",
                json_get_text(type, "processor"), format_amount(ipc).text,
                format_bytes(bandwidth).text);
    if (!isnan(stalled)) {
        finding_say(finding, "It is stalled for %s of its time.", format_share(stalled).text);
        finding_set_share(finding, facts, stalled * compute_share);
    }
    finding_set_place(finding, json_array_get(json_object_get(facts->json, "hotspots"), 0));
    finding_advise(finding,
                   "Fuse or block the loops of %s so that data is used again while it is in cache. "
                   "Until then, half the ranks on each node may be nearly as fast.",
                   finding->function != NULL ? finding->function : "the hottest function");
    finding_set_ranks_from_json(finding, json_object_get(facts->json, "sampled_ranks"));
    finding_add_evidence(finding, "ipc", ipc);
    finding_add_evidence(finding, "backend_bound", stalled);
    finding_add_evidence(finding, "memory_bandwidth", bandwidth);
    return finding;
}

struct finding *find_memory_bound(const struct facts *facts)
{
    /* The counts take in the time in MPI, so they only speak for a run that mostly computes. */
    double mpi_share = json_get_number(facts->json, "mpi_share");
    double compute_share = isnan(mpi_share) ? 1 : 1 - mpi_share;
    const json_t *types = json_object_get(json_object_get(facts->json, "counters"), "node_types");
    struct finding *finding = NULL;
    for (size_t i = 0; i < json_array_size(types) && finding == NULL; i++) {
        if (compute_share >= COMPUTE_SHARE)
            finding = memory_bound_on(facts, json_array_get(types, i), compute_share);
    }
    return finding;
}
