#include "common/bundle_records.h"

#include <string.h>

/* 0 for "never"; otherwise the distance from `base`, which is much shorter than the instant. */
static void code_instant(struct codec *codec, uint64_t *instant, uint64_t base)
{
    bool came = codec->writer != NULL && *instant != 0;
    int64_t distance = came ? (int64_t)(*instant - base) : 0;
    codec_bool(codec, &came);
    if (came)
        codec_i64(codec, &distance);
    if (codec->writer == NULL)
        *instant = came ? base + (uint64_t)distance : 0;
}

static void code_known_call(struct codec *codec, const struct call_info **call)
{
    codec_call(codec, call);
    codec_require(codec, *call != NULL);
}

static void code_peer(struct codec *codec, int32_t *peer)
{
    codec_i32(codec, peer);
    codec_require(codec, *peer >= PEER_UNKNOWN);
}

static void code_rank(struct codec *codec, void *record)
{
    struct bundle_rank *rank = record;
    codec_u64(codec, &rank->world_key);
    codec_i32(codec, &rank->rank);
    codec_i32(codec, &rank->size);
    codec_i32(codec, &rank->launcher_rank);
    codec_i32(codec, &rank->launcher_size);
    codec_i32(codec, &rank->pid);
    codec_u32(codec, &rank->step_id);
    codec_bounded(codec, &rank->state, RANK_FINALIZED);
    codec_u32(codec, &rank->flags);
    codec_u32(codec, &rank->abi);
    codec_u32(codec, &rank->lanes);
    codec_bounded(codec, &rank->watch, WATCH_WHOLE);
    codec_bounded(codec, &rank->end, END_AT_LEAST);
    codec_string(codec, &rank->executable);
    codec_string(codec, &rank->library);
    codec_string(codec, &rank->plan);
    codec_u64(codec, &rank->started_realtime_ns);
    codec_u64(codec, &rank->started_at);
    code_instant(codec, &rank->init_entered_at, rank->started_at);
    code_instant(codec, &rank->init_returned_at, rank->started_at);
    code_instant(codec, &rank->finalize_entered_at, rank->started_at);
    code_instant(codec, &rank->finalize_returned_at, rank->finalize_entered_at);
    code_instant(codec, &rank->ended_at, rank->started_at);
    codec_u64(codec, &rank->paused_ns);
    codec_u64(codec, &rank->idle_ns);
    codec_bool(codec, &rank->idle_known);
    codec_u64(codec, &rank->cpu_ns);
    codec_u64(codec, &rank->cpu_ns_at_init);
    codec_u64(codec, &rank->peak_memory_bytes);
}

static void code_calls(struct codec *codec, void *record)
{
    struct bundle_calls *calls = record;
    codec_bounded(codec, &calls->length, CALL_ID_LIMIT);
    for (uint32_t i = 0; i < calls->length && !codec->failed; i++) {
        code_known_call(codec, &calls->calls[i].call);
        codec_u64(codec, &calls->calls[i].count);
        codec_u64(codec, &calls->calls[i].looked_ns);
    }
}

static void code_series(struct codec *codec, struct bundle_looks *looks)
{
    const uint8_t *percents = looks->percent_inside;
    size_t bins = codec->writer != NULL ? looks->bins : 0;
    codec_u64(codec, &looks->bin_ns);
    codec_require(codec, bins <= BUNDLE_SERIES_BINS);
    if (!codec->failed)
        codec_bytes(codec, &percents, &bins);
    codec_require(codec, bins <= BUNDLE_SERIES_BINS);
    if (codec->writer == NULL) {
        looks->bins = codec->failed ? 0 : bins;
        memmove(looks->percent_inside, percents, looks->bins);
    }
}

static void code_looks(struct codec *codec, void *record)
{
    struct bundle_looks *looks = record;
    codec_u64(codec, &looks->looks);
    codec_u64(codec, &looks->looks_inside);
    codec_u64(codec, &looks->looked_ns);
    codec_u64(codec, &looks->inside_ns);
    codec_u64(codec, &looks->effective_looks);
    codec_u64(codec, &looks->from_at);
    code_instant(codec, &looks->until_at, looks->from_at);
    codec_u64(codec, &looks->lateness_ns);
    codec_u64(codec, &looks->late_looks);
    codec_u64(codec, &looks->late_looks_inside);
    code_series(codec, looks);
    codec_require(codec, looks->inside_ns <= looks->looked_ns);
}

static void code_region(struct codec *codec, void *record)
{
    struct bundle_region *region = record;
    codec_string(codec, &region->name);
    codec_u32(codec, &region->parent);
    codec_u64(codec, &region->visits);
    codec_u64(codec, &region->ns);
    codec_u64(codec, &region->looked_ns);
    codec_u64(codec, &region->inside_ns);
}

static void code_stack(struct codec *codec, void *record)
{
    struct bundle_stack *stack = record;
    codec_bounded(codec, &stack->depth, BUNDLE_STACK_LIMIT);
    for (uint32_t i = 0; i < stack->depth && !codec->failed; i++)
        codec_location(codec, &stack->frames[i]);
}

static void code_site(struct codec *codec, void *record)
{
    struct bundle_site *site = record;
    code_known_call(codec, &site->call);
    codec_location(codec, &site->where);
    codec_bounded(codec, &site->kind, SITE_UNFINISHED);
    codec_u32(codec, &site->region);
    codec_u32(codec, &site->stack);
    codec_u64(codec, &site->count);
    codec_u64(codec, &site->ns);
    codec_u64(codec, &site->max_ns);
    codec_u64(codec, &site->bytes_sent);
    codec_u64(codec, &site->bytes_received);
    codec_u64(codec, &site->failed_polls);
    codec_double(codec, &site->ns_variance);
}

static void code_pair(struct codec *codec, void *record)
{
    struct bundle_pair *pair = record;
    code_peer(codec, &pair->peer);
    codec_u64(codec, &pair->messages_sent);
    codec_u64(codec, &pair->bytes_sent);
    codec_u64(codec, &pair->messages_received);
    codec_u64(codec, &pair->bytes_received);
}

/* A mask of the bins that are not empty, then those bins. */
static void code_sizes(struct codec *codec, void *record)
{
    struct bundle_sizes *sizes = record;
    uint64_t used = 0;
    if (codec->writer == NULL)
        memset(sizes->bins, 0, sizeof sizes->bins);
    else
        for (int bin = 0; bin < SIZE_BINS; bin++)
            used |= (uint64_t)(sizes->bins[bin] != 0) << bin;
    code_known_call(codec, &sizes->call);
    codec_u64(codec, &used);
    codec_require(codec, used >> SIZE_BINS == 0);
    for (; used != 0 && !codec->failed; used &= used - 1)
        codec_u64(codec, &sizes->bins[__builtin_ctzll(used)]);
}

static void code_comm(struct codec *codec, void *record)
{
    struct bundle_comm *comm = record;
    codec_u64(codec, &comm->id);
    codec_i32(codec, &comm->size);
    codec_i32(codec, &comm->remote_size);
    codec_i32(codec, &comm->rank);
    codec_i32(codec, &comm->leader);
    codec_call(codec, &comm->made_by);
    codec_string(codec, &comm->name);
    codec_u64(codec, &comm->calls);
    codec_u64(codec, &comm->ns);
    codec_u64(codec, &comm->bytes_sent);
    codec_u64(codec, &comm->bytes_received);
}

static void code_open_call(struct codec *codec, void *record)
{
    struct bundle_open_call *open = record;
    codec_u32(codec, &open->lane);
    codec_call(codec, &open->call);
    code_peer(codec, &open->peer);
    codec_location(codec, &open->where);
    codec_u64(codec, &open->for_ns);
    codec_bool(codec, &open->for_known);
    codec_bool(codec, &open->polling);
    codec_bool(codec, &open->before_first_death);
}

static void code_note(struct codec *codec, void *record)
{
    struct bundle_note *note = record;
    codec_string(codec, &note->text);
}

const struct bundle_type bundle_rank_type = {BUNDLE_RANK, 1, code_rank};
const struct bundle_type bundle_calls_type = {BUNDLE_CALLS, 1, code_calls};
const struct bundle_type bundle_looks_type = {BUNDLE_LOOKS, 1, code_looks};
const struct bundle_type bundle_region_type = {BUNDLE_REGION, 1, code_region};
const struct bundle_type bundle_stack_type = {BUNDLE_STACK, 1, code_stack};
const struct bundle_type bundle_site_type = {BUNDLE_SITE, 1, code_site};
const struct bundle_type bundle_pair_type = {BUNDLE_PAIR, 1, code_pair};
const struct bundle_type bundle_sizes_type = {BUNDLE_SIZES, 1, code_sizes};
const struct bundle_type bundle_comm_type = {BUNDLE_COMM, 1, code_comm};
const struct bundle_type bundle_open_call_type = {BUNDLE_OPEN_CALL, 1, code_open_call};
const struct bundle_type bundle_note_type = {BUNDLE_NOTE, 1, code_note};
