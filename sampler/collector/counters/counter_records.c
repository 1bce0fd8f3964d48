#include "sampler/collector/counters/counter_records.h"

static void code_counters(struct codec *codec, void *data)
{
    struct counters_record *record = data;
    struct counter_counts *counts = &record->counts;
    codec_string(codec, &record->set);
    codec_string(codec, &record->problem);
    codec_bool(codec, &record->shared);
    codec_double(codec, &counts->seconds);
    codec_bounded(codec, &counts->backend, COUNTED_BY_PERF_EVENT);
    codec_bounded(codec, &counts->length, EVENT_LIMIT);
    for (uint32_t i = 0; i < counts->length; i++) {
        codec_double(codec, &counts->events[i].count);
        codec_double(codec, &counts->events[i].coverage);
    }
}

static void code_placement(struct codec *codec, void *data)
{
    struct placement_record *record = data;
    struct placement_figures *figures = &record->figures;
    codec_string(codec, &record->cpus);
    codec_string(codec, &record->numa_nodes);
    codec_u32(codec, &figures->cores);
    codec_u32(codec, &figures->numa_nodes);
    codec_u32(codec, &figures->threads);
    codec_u32(codec, &figures->busy_threads);
    codec_u64(codec, &figures->cpu_ns);
    codec_u64(codec, &figures->peak_memory_bytes);
    codec_u64(codec, &figures->age_ns);
    codec_u32(codec, &figures->crowd_ranks);
    codec_u32(codec, &figures->crowd_threads);
    codec_u32(codec, &figures->node_cores);
    codec_u32(codec, &figures->allocated_cores);
    codec_u32(codec, &figures->covered_cores);
    codec_u32(codec, &figures->node_threads);
    codec_u64(codec, &figures->node_memory_bytes);
    codec_u64(codec, &figures->memory_limit_bytes);
    codec_bounded(codec, &figures->limit_source, LIMIT_SLURM);
    if (codec->version < 2) {
        figures->crowd_cpus = figures->gpus = 0;
        figures->ran_ns = figures->waited_ns = figures->mapped_file_bytes = 0;
        return;
    }
    codec_u32(codec, &figures->crowd_cpus);
    codec_u32(codec, &figures->gpus);
    codec_u64(codec, &figures->ran_ns);
    codec_u64(codec, &figures->waited_ns);
    codec_u64(codec, &figures->mapped_file_bytes);
}

const struct bundle_type counters_record_type = {BUNDLE_COUNTERS_FIRST, 1, code_counters};
const struct bundle_type placement_record_type = {BUNDLE_PLACEMENT_FIRST, 2, code_placement};
