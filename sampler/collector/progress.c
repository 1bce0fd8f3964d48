#include "sampler/collector/progress.h"

#include <glib.h>

/* A thread that has not polled for this long has gone on to something else. */
#define POLLING_NS UINT64_C(1000000000)

static bool is_poll(uint64_t id)
{
    const struct call_info *call = id < CALL_ID_LIMIT ? call_info((uint32_t)id) : NULL;
    return call != NULL && (call->traits & TRAIT_POLL);
}

enum call_role {
    ROLE_LOCAL,
    ROLE_WAITS,
    ROLE_POLLS,
};

static enum call_role role_of(const struct call_info *call)
{
    if (call != NULL && (call->traits & TRAIT_POLL))
        return ROLE_POLLS;
    if (call == NULL || call->traits != 0 || call->family == FAMILY_DATATYPE ||
        call->family == FAMILY_OTHER)
        return ROLE_LOCAL;
    return ROLE_WAITS;
}

static struct lane_progress read_lane(const struct lane_row *lane)
{
    struct lane_progress now = {.open = __atomic_load_n(&lane->open, __ATOMIC_RELAXED),
                                .site = __atomic_load_n(&lane->site, __ATOMIC_RELAXED)};
    uint64_t most = 0;
    for (uint32_t id = 1; id < CALL_ID_LIMIT; id++) {
        uint64_t count = __atomic_load_n(&lane->counts[id], __ATOMIC_RELAXED);
        if (count == 0)
            continue;
        enum call_role role = role_of(call_info(id));
        *(role == ROLE_POLLS ? &now.polls : &now.calls) += count;
        now.waits += role == ROLE_WAITS ? count : 0;
        if (role == ROLE_POLLS && count > most) {
            most = count;
            now.poll = id;
        }
    }
    /* A program that polls may wait that way for each transfer that it starts. */
    now.waits += MIN(now.polls, now.calls - now.waits);
    return now;
}

/* Entering and leaving a poll is no movement. */
static uint64_t blocking_part(uint64_t open)
{
    return is_poll(lane_open_call(open)) ? 0 : open;
}

static void survey_lane(struct lane_progress *kept, struct lane_progress now, uint64_t at)
{
    bool moved = kept->moved_at == 0 || now.calls != kept->calls ||
                 blocking_part(now.open) != blocking_part(kept->open);
    now.moved_at = moved ? at : kept->moved_at;
    now.polled_at = moved ? 0 : now.polls != kept->polls ? at : kept->polled_at;
    if (is_poll(lane_open_call(now.open)))
        now.poll = lane_open_call(now.open);
    else if (!moved && kept->poll != 0)
        now.poll = kept->poll;
    *kept = now;
}

void progress_survey(struct progress *progress, const struct rank_view *rank, uint64_t now)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(rank, &count);
    uint64_t calls = 0, waits = 0;
    for (unsigned i = 0; i < count; i++) {
        struct lane_progress lane = read_lane(lanes[i]);
        calls += lane.calls;
        waits += lane.waits;
        if (i < PROGRESS_LANES) {
            survey_lane(&progress->lanes[i], lane, now);
            progress->moved_at = MAX(progress->moved_at, progress->lanes[i].moved_at);
        }
    }
    if (calls != progress->calls || progress->surveyed_at == 0)
        progress->moved_at = now;
    progress->calls = calls;
    progress->waits = waits;
    progress->lane_count = count;
    progress->surveyed_at = now;
}

/* It has entered no call but a poll since the rank as a whole last moved. */
static struct lane_progress without_history(const struct progress *progress,
                                            const struct lane_row *lane)
{
    struct lane_progress now = read_lane(lane);
    now.moved_at = progress->moved_at;
    now.poll = lane_open_call(now.open);
    now.polled_at = progress->surveyed_at;
    return now;
}

bool progress_describe(const struct progress *progress, struct rank_view *rank, uint32_t lane,
                       struct bundle_open_call *open)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(rank, &count);
    bool has_history = lane < PROGRESS_LANES;
    if (lane >= progress->lane_count || lane >= count)
        return false;
    const struct lane_progress seen =
        has_history ? progress->lanes[lane] : without_history(progress, lanes[lane]);
    *open = (struct bundle_open_call){
        .lane = lane,
        .call = call_info(lane_open_call(seen.open)),
        .peer = seen.open != 0 ? MAX(lane_open_peer(seen.open), PEER_UNKNOWN) : PEER_NONE,
        .where = rank_view_locate(rank, seen.site),
        .for_ns = progress->surveyed_at - MIN(seen.moved_at, progress->surveyed_at),
        .for_known = true,
        .polling = seen.polled_at != 0 && is_poll(seen.poll) &&
                   progress->surveyed_at - seen.polled_at < POLLING_NS,
    };
    if (open->polling)
        open->call = call_info((uint32_t)seen.poll);
    return open->call != NULL || (has_history && lanes[lane]->thread_id != 0);
}
