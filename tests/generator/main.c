/* generate-job [OPTION...] RESULTS: writes the bundles of a made-up job of any size. */
#include <glib.h>
#include <stdlib.h>

#include "common/log.h"
#include "policies/draw.h"
#include "sampler/collector/counters/counter_records.h"
#include "sampler/collector/hotspots/records.h"
#include "tests/generator/synthetic_job.h"

#define SAMPLE_NS 10000000

extern const char __executable_start[];

static uint32_t tree_nodes = 300;

/* Each rank is bound to a core of its own. */
static void write_placement(const struct synthetic_job *job, struct bundle_writer *writer,
                            uint32_t rank)
{
    uint32_t cores = job->ranks_per_node, core = rank % cores;
    uint32_t busy = MIN(cores, job->ranks - (rank - core));
    uint64_t age_ns = (uint64_t)(job->seconds * 1e9), noise = draw_hash(job->seed, rank);
    g_autofree char *cpus = g_strdup_printf("%u", core);
    struct placement_record record = {cpus,
                                      core < cores / 2 ? "0" : "1",
                                      {.cores = 1,
                                       .numa_nodes = 1,
                                       .threads = 3,
                                       .busy_threads = 1,
                                       .cpu_ns = age_ns - noise % (age_ns / 100),
                                       .peak_memory_bytes = (256 << 20) + noise % 4096 * 4096,
                                       .age_ns = age_ns,
                                       .crowd_ranks = 1,
                                       .crowd_threads = 1,
                                       .node_cores = cores,
                                       .allocated_cores = busy,
                                       .covered_cores = busy,
                                       .node_threads = busy,
                                       .node_memory_bytes = (uint64_t)busy << 28,
                                       .memory_limit_bytes = (uint64_t)cores << 31}};
    bundle_write(writer, &placement_record_type, &record);
}

static uint64_t samples_at(uint32_t node, uint32_t rank, double compute_seconds)
{
    double noise = (double)(draw_hash(rank, node) % 100) / 100;
    return (uint64_t)(compute_seconds * 1e9 / SAMPLE_NS / 6 / (tree_nodes - node) + noise);
}

/* A call tree in which each function calls four. */
static void write_cpu_samples(const struct synthetic_job *job, struct bundle_writer *writer,
                              uint32_t rank, double compute_seconds)
{
    struct sample_summary summary = {.totals.threads = 1, .problem = ""};
    struct sample_totals *totals = &summary.totals;
    for (uint32_t i = 0; i < tree_nodes; i++)
        totals->samples += samples_at(i, rank, compute_seconds);
    totals->weight = totals->counted = totals->cpu_ns = totals->samples * SAMPLE_NS;
    totals->weight_squares = (double)totals->weight * SAMPLE_NS;
    bundle_write(writer, &sample_summary_type, &summary);

    static struct sample_tree_batch batch;
    const struct bundle_module module = {.path = job->executable, .build_id = ""};
    for (uint32_t i = 0; i < tree_nodes; i++) {
        uint32_t parent = i == 0 ? TREE_ROOT : TREE_FIRST_NODE + (i - 1) / 4;
        batch.length = i % TREE_BATCH + 1;
        batch.nodes[i % TREE_BATCH] =
            (struct sample_tree_node){TREE_FIRST_NODE + i - parent,
                                      {&module, job->first_site + i * job->site_spacing / 2},
                                      samples_at(i, rank, compute_seconds) * SAMPLE_NS};
        if (batch.length == TREE_BATCH || i + 1 == tree_nodes)
            bundle_write(writer, &sample_tree_type, &batch);
    }
}

static void write_probes(const struct synthetic_job *job, struct bundle_writer *writer,
                         uint32_t rank, bool sampled, double compute_seconds)
{
    if (sampled)
        write_cpu_samples(job, writer, rank, compute_seconds);
    write_placement(job, writer, rank);
}

static int load_named(const char *name)
{
    static const char *const names[] = {[LOAD_EVEN] = "even",
                                        [LOAD_ONE_SLOW] = "one-slow",
                                        [LOAD_SLOW_NODE] = "slow-node",
                                        [LOAD_HALVES] = "halves",
                                        [LOAD_SKEWED] = "skewed"};
    int load = G_N_ELEMENTS(names) - 1;
    while (load >= 0 && !g_str_equal(names[load], name))
        load--;
    return load;
}

int main(int argc, char **argv)
{
    struct synthetic_job job = synthetic_job_defaults;
    const char *load = "even";
    gboolean hung = FALSE;
    const GOptionEntry options[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, &job.ranks, "1000", "N"},
        {"ranks-per-node", 0, 0, G_OPTION_ARG_INT, &job.ranks_per_node, "128", "N"},
        {"runs", 0, 0, G_OPTION_ARG_INT, &job.runs, "1", "N"},
        {"plan", 'p', 0, G_OPTION_ARG_STRING, &job.plan, "adaptive", "PLAN"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &job.seed, "1", "N"},
        {"load", 0, 0, G_OPTION_ARG_STRING, &load, "even, one-slow, slow-node, halves, skewed",
         "NAME"},
        {"looks", 0, 0, G_OPTION_ARG_INT, &job.looks, "400, at each rank", "N"},
        {"coupler-ranks", 0, 0, G_OPTION_ARG_INT, &job.coupler_ranks, "0", "N"},
        {"tree-nodes", 0, 0, G_OPTION_ARG_INT, &tree_nodes, "300, in a rank's CPU samples", "N"},
        {"traced-rounds", 0, 0, G_OPTION_ARG_INT, &job.traced_rounds, "0, of 7 calls a rank", "N"},
        {"hung", 0, 0, G_OPTION_ARG_NONE, &hung, "The job was killed in a collective", NULL},
        {NULL},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("RESULTS");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2 || load_named(load) < 0 ||
        (int)job.ranks <= (int)job.coupler_ranks || (int)job.ranks_per_node < 1) {
        log_error("bad arguments: see --help");
        return EXIT_FAILURE;
    }
    job.load = (enum synthetic_load)load_named(load);
    job.hung = hung;
    job.write_probes = write_probes;

    /* The call sites lie in this program, so that the report has real symbols to look up. */
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    job.executable = self;
    job.first_site = (uintptr_t)synthetic_job_write - (uintptr_t)__executable_start + 1;
    job.site_spacing = 32;
    job.started_realtime_ns = (uint64_t)g_get_real_time() * 1000;

    struct error error;
    if (synthetic_job_write(&job, argv[1], NULL, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.text);
    return EXIT_FAILURE;
}
