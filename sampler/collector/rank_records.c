#include "sampler/collector/rank_records.h"

#include <glib.h>

#include "sampler/collector/late_modules.h"
#include "sampler/collector/table_records.h"
#include "sampler/collector/watch_state.h"

/* A rank that had been stuck this long when another died, and was itself gone within Slurm's usual
 * KillWait, was only moved by the end of the job. */
#define STUCK_NS UINT64_C(500000000)
#define UNWINDING_NS UINT64_C(40000000000)

static uint64_t last_sign_of_life(const struct rank_view *view, const struct bundle_rank *rank,
                                  const struct watch_state *seen)
{
    const struct rank_header *header = view->header;
    uint64_t ticks = MAX(MAX(header->init_entered, header->init_returned), header->paused_since);
    ticks = MAX(ticks, MAX(header->finalize_entered, header->finalize_returned));
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(view, &count);
    for (unsigned i = 0; i < count; i++)
        ticks = MAX(ticks, MAX(lanes[i]->entered, lanes[i]->region_since));
    uint64_t at = MAX(MAX(rank_view_instant(view, ticks), rank->started_at), seen->alive_at);
    if (rank->state == RANK_RUNNING && count == 1 && seen->ended_at == 0)
        at = MAX(at, rank->init_returned_at + table_records_timed_ns(view));
    return at;
}

static void find_end(struct bundle_rank *rank, const struct rank_view *view,
                     const struct watch_state *seen)
{
    rank->end = view->header->exited != 0 ? END_EXITED
                : seen->ended_at != 0     ? END_SEEN
                                          : END_AT_LEAST;
    if (rank->end == END_EXITED)
        rank->ended_at =
            MAX(rank_view_instant(view, view->header->exited), rank->finalize_returned_at);
    else
        rank->ended_at = MAX(seen->ended_at, last_sign_of_life(view, rank, seen));
}

static enum bundle_watch watch_of(const struct watch_state *seen)
{
    if (seen->alive_at == 0)
        return WATCH_MISSING;
    return seen->ended_at != 0 && seen->takeovers == 0 ? WATCH_WHOLE : WATCH_CUT;
}

static struct bundle_rank describe_rank(const struct rank_view *view,
                                        const struct watch_state *seen)
{
    const struct rank_header *header = view->header;
    struct bundle_rank rank = {
        .world_key = header->world_key,
        .rank = header->rank,
        .size = header->size,
        .launcher_rank = header->launcher_rank,
        .launcher_size = header->launcher_size,
        .pid = header->pid,
        .step_id = header->step_id,
        .state = header->state,
        .flags = header->flags,
        .abi = header->abi,
        .watch = watch_of(seen),
        .plan = view->plan_text,
        .started_realtime_ns = header->started.realtime_ns,
        .started_at = header->started.monotonic_ns,
        .init_entered_at = rank_view_instant(view, header->init_entered),
        .init_returned_at = rank_view_instant(view, header->init_returned),
        .finalize_entered_at = rank_view_instant(view, header->finalize_entered),
        .finalize_returned_at = rank_view_instant(view, header->finalize_returned),
        .paused_ns = rank_view_ns(view, header->paused_ticks),
        .cpu_ns = header->cpu_ns,
        .cpu_ns_at_init = header->cpu_ns_at_init,
        .peak_memory_bytes = header->peak_memory_bytes,
    };
    rank_view_lanes(view, &rank.lanes);
    find_end(&rank, view, seen);
    return rank;
}

/* Adds a pause that never ended. Returns the instant at which recording stopped. */
static uint64_t close_recording(struct bundle_rank *rank, const struct rank_view *view)
{
    uint64_t until_at = rank->finalize_entered_at != 0 ? rank->finalize_entered_at : rank->ended_at;
    uint64_t paused_at = rank_view_instant(view, view->header->paused_since);
    if (paused_at == 0 || paused_at > until_at)
        return until_at;
    rank->paused_ns += until_at - paused_at;
    return paused_at;
}

static uint64_t idle_ns(const struct progress *progress)
{
    return progress->surveyed_at - MIN(progress->moved_at, progress->surveyed_at);
}

/* Brings the survey up to the rank's end, and returns the one that shows where it had been. */
static const struct progress *
settle_progress(struct bundle_rank *rank, const struct rank_view *view, struct watch_state *seen)
{
    const struct progress *earlier = &seen->at_first_death, *chosen = &seen->progress;
    progress_survey(&seen->progress, view, MAX(rank->ended_at, seen->progress.surveyed_at));
    if (idle_ns(earlier) >= STUCK_NS && seen->progress.moved_at > earlier->surveyed_at &&
        rank->ended_at < earlier->surveyed_at + UNWINDING_NS)
        chosen = earlier;
    rank->idle_ns = idle_ns(chosen);
    /* A paused rank counts nothing, and one that nobody saw end may have gone on for hours. */
    rank->idle_known = view->header->paused_since == 0 && seen->alive_at != 0 &&
                       (seen->ended_at != 0 || rank->idle_ns > 0);
    if (!rank->idle_known)
        rank->idle_ns = 0;
    return chosen;
}

static void write_open_calls(const struct bundle_rank *rank, struct rank_view *view,
                             const struct progress *chosen, const struct progress *latest,
                             struct bundle_writer *writer)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(view, &count);
    for (uint32_t lane = 0; lane < count; lane++) {
        const struct progress *progress = lane < PROGRESS_LANES ? chosen : latest;
        bool before_first_death = progress != latest;
        struct bundle_open_call open;
        if (!progress_describe(progress, view, lane, &open))
            continue;
        uint64_t entered_at = rank_view_instant(view, lanes[lane]->entered);
        if (!before_first_death && entered_at != 0 && entered_at < rank->ended_at)
            open.for_ns = MAX(open.for_ns, rank->ended_at - entered_at);
        open.for_known = rank->idle_known || (open.for_ns > 0 && open.call != NULL);
        open.before_first_death = before_first_death;
        bundle_write(writer, &bundle_open_call_type, &open);
    }
}

static void write_calls(const struct rank_view *view, const struct looks *looks,
                        struct bundle_writer *writer)
{
    unsigned lane_count;
    const struct lane_row *const *lanes = rank_view_lanes(view, &lane_count);
    struct bundle_calls calls;
    calls.length = 0;
    for (uint32_t id = 1; id < CALL_ID_LIMIT; id++) {
        uint64_t count = view->header->laneless_counts[id];
        for (unsigned i = 0; i < lane_count; i++)
            count += lanes[i]->counts[id];
        if (count != 0 && call_info(id) != NULL)
            calls.calls[calls.length++] =
                (struct bundle_call_count){call_info(id), count, looks->call_ns[id]};
    }
    bundle_write(writer, &bundle_calls_type, &calls);
}

void rank_records_write(const struct probe_node *node, struct rank_view *view,
                        struct bundle_writer *writer)
{
    g_autofree struct watch_state *seen = watch_state_copy(node, view);
    if (seen->ended_at != 0)
        rank_view_calibrate(view, seen->latest);
    late_modules_restore(node, view);

    const struct rank_header *header = view->header;
    g_autofree char *executable = g_strndup(header->executable, sizeof header->executable);
    g_autofree char *library = g_strndup(header->library, sizeof header->library);
    struct bundle_rank rank = describe_rank(view, seen);
    rank.executable = executable;
    rank.library = library;
    uint64_t until_at = close_recording(&rank, view);
    const struct progress *progress =
        rank.state < RANK_FINALIZING ? settle_progress(&rank, view, seen) : NULL;

    bundle_write(writer, &bundle_rank_type, &rank);
    write_calls(view, &seen->looks, writer);
    struct bundle_looks looks;
    if (looks_summarise(&seen->looks, &looks))
        bundle_write(writer, &bundle_looks_type, &looks);
    table_records_write(view, &seen->looks, until_at, writer);
    if (progress != NULL)
        write_open_calls(&rank, view, progress, &seen->progress, writer);
}
