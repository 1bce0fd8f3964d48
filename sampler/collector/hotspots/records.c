#include "sampler/collector/hotspots/records.h"

#include "sampler/collector/hotspots/sample_ring.h"

static void code_summary(struct codec *codec, void *record)
{
    struct sample_summary *summary = record;
    struct sample_totals *totals = &summary->totals;
    codec_bounded(codec, &totals->event, SAMPLE_EVENT_CYCLES);
    codec_u32(codec, &totals->threads);
    codec_u32(codec, &totals->missed_threads);
    codec_u64(codec, &totals->samples);
    codec_u64(codec, &totals->mpi_samples);
    codec_u64(codec, &totals->lost_samples);
    codec_u64(codec, &totals->weight);
    codec_u64(codec, &totals->mpi_weight);
    codec_double(codec, &totals->weight_squares);
    codec_u64(codec, &totals->counted);
    codec_u64(codec, &totals->cpu_ns);
    codec_string(codec, &summary->problem);
}

static void code_tree(struct codec *codec, void *record)
{
    struct sample_tree_batch *batch = record;
    codec_bounded(codec, &batch->length, TREE_BATCH);
    for (struct sample_tree_node *node = batch->nodes; node < batch->nodes + batch->length;
         node++) {
        codec_bounded(codec, &node->parent_distance, TREE_NODE_LIMIT);
        codec_location(codec, &node->where);
        codec_u64(codec, &node->weight);
    }
}

const struct bundle_type sample_summary_type = {BUNDLE_SAMPLE_SUMMARY, 1, code_summary};
const struct bundle_type sample_tree_type = {BUNDLE_SAMPLE_TREE, 1, code_tree};
