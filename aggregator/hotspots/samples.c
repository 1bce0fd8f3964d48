#include "aggregator/hotspots/samples.h"

#include <math.h>

#include "sampler/collector/hotspots/sample_ring.h"

#define DATASET_KEY "hotspots"

static void free_rank(gpointer data)
{
    struct rank_samples *rank = data;
    g_free(rank->hits);
    g_free(rank);
}

struct job_samples *job_samples_create(struct job *job)
{
    struct job_samples *samples = g_new0(struct job_samples, 1);
    samples->job = job;
    samples->graph = call_graph_create(job->symbols);
    samples->by_rank = g_hash_table_new_full(NULL, NULL, NULL, free_rank);
    samples->callers = g_new(guint, TREE_NODE_LIMIT);
    g_dataset_set_data(job, DATASET_KEY, samples);
    return samples;
}

void job_samples_destroy(struct job_samples *samples)
{
    if (samples == NULL)
        return;
    g_dataset_remove_data(samples->job, DATASET_KEY);
    call_graph_destroy(samples->graph);
    cpu_tally_free(&samples->tally);
    cpu_tally_free(&samples->spare_tally);
    sums_free(&samples->hits);
    g_hash_table_unref(samples->by_rank);
    g_free(samples->callers);
    g_free(samples);
}

struct job_samples *job_samples_of(const struct job *job)
{
    return g_dataset_get_data(job, DATASET_KEY);
}

static double seconds_per_count(const struct sample_totals *totals)
{
    if (totals->event == SAMPLE_EVENT_CYCLES && totals->counted > 0)
        return 1e-9 * (double)totals->cpu_ns / (double)totals->counted;
    return 1e-9;
}

/* The collector cannot tell a static MPI from the program, so those samples are moved here. */
static void move_to_mpi(struct sample_totals *totals, double weight, double of_weight)
{
    double part = weight > 0 ? weight / of_weight : 0;
    uint64_t samples = (uint64_t)round(part * (double)totals->samples);
    totals->samples -= samples;
    totals->mpi_samples += samples;
    totals->weight_squares *= 1 - part;
}

static void finish_rank(struct job_samples *samples)
{
    struct rank_samples *rank = g_steal_pointer(&samples->reading);
    if (rank == NULL)
        return;
    struct sample_totals *totals = &rank->summary.totals;
    double scale = seconds_per_count(totals), weight = 0;
    rank->hit_count = samples->hits.count;
    rank->hits = g_new(struct hit, rank->hit_count);
    for (guint i = 0; i < rank->hit_count; i++) {
        guint leaf = samples->hits.touched[i];
        weight += samples->hits.values[leaf];
        rank->hits[i] = (struct hit){leaf, (float)(samples->hits.values[leaf] * scale)};
        rank->seconds += rank->hits[i].seconds;
    }
    move_to_mpi(totals, samples->mpi_weight, samples->mpi_weight + weight);
    rank->mpi_seconds = ((double)totals->mpi_weight + samples->mpi_weight) * scale;
    rank->seconds_squares = totals->weight_squares * scale * scale;
}

static int read_summary(struct job_samples *samples, const struct rank *rank,
                        struct bundle_reader *reader, struct error *error)
{
    finish_rank(samples);
    struct sample_summary summary;
    if (bundle_decode(reader, &sample_summary_type, &summary, error) != 0)
        return -1;
    samples->reading = g_new0(struct rank_samples, 1);
    samples->reading->rank = rank;
    samples->reading->summary = summary;
    g_hash_table_insert(samples->by_rank, (gpointer)rank, samples->reading);

    const struct path *root = call_graph_root(samples->graph, rank->executable->name);
    samples->caller_count = TREE_FIRST_NODE;
    samples->callers[TREE_ROOT] = root->index;
    samples->callers[TREE_TRUNCATED] = call_graph_truncated(samples->graph, root)->index;
    sums_reset(&samples->hits);
    samples->mpi_weight = 0;
    return 0;
}

static int read_tree(struct job_samples *samples, const struct rank *rank,
                     struct bundle_reader *reader, struct error *error)
{
    struct sample_tree_batch batch;
    if (bundle_decode(reader, &sample_tree_type, &batch, error) != 0)
        return -1;
    guint *callers = samples->callers;
    for (const struct sample_tree_node *node = batch.nodes; node < batch.nodes + batch.length;
         node++) {
        guint number = samples->caller_count++;
        if (node->parent_distance == 0 || node->parent_distance > number ||
            number == TREE_NODE_LIMIT)
            return error_set(error, "the call tree of rank %d is no tree, or too large",
                             rank->rank);
        const struct entry *entry = call_graph_enter(
            samples->graph, callers[number - node->parent_distance], node->where, rank->began);
        callers[number] = entry->is_too_deep ? callers[TREE_TRUNCATED] : entry->path;
        if (entry->in_static_mpi && rank->state == RANK_STARTED)
            samples->mpi_weight += (double)node->weight;
        else
            sums_add(&samples->hits, entry->leaf, (double)node->weight);
    }
    return 0;
}

int job_samples_read(struct job_samples *samples, const struct rank *rank,
                     struct bundle_reader *reader, int id, struct error *error)
{
    if (rank == NULL)
        return 0;
    if (id == BUNDLE_SAMPLE_SUMMARY)
        return read_summary(samples, rank, reader, error);
    if (id != BUNDLE_SAMPLE_TREE || samples->reading == NULL || samples->reading->rank != rank)
        return 0;
    if (read_tree(samples, rank, reader, error) == 0)
        return 0;
    samples->reading->summary = (struct sample_summary){.problem = "its records are damaged"};
    samples->reading = NULL;
    return -1;
}

const struct rank_samples *job_samples_find(struct job_samples *samples, const struct rank *rank)
{
    finish_rank(samples);
    return rank_is_sampled(rank) ? g_hash_table_lookup(samples->by_rank, rank) : NULL;
}
