#include "sampler/collector/trace/drain.h"

#include <errno.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log.h"
#include "sampler/collector/trace/frame.h"
#include "sampler/collector/trace/full_store.h"

/* Kept free below the size limit, for the frame that records the gap. */
#define LIMIT_RESERVE 512
/* A ring may have had its space but not yet its type, when the file was last seen to grow. */
#define VISITS_BETWEEN_SEARCHES 128

struct drain {
    const struct probe_node *node;
    struct trace_framer *framer;
    char *path;
    int fd;
};

struct drain_state {
    uint64_t bytes_written;
    uint64_t at_limit;
    uint64_t seen_alive; /* ticks */
};

struct drained_rank {
    struct rank_view *view;
    struct drain_state *state; /* if scratch is full, this process's alone */
    /* Looking through the rows takes their cache lines from the rank, so it is done seldom. */
    GArray *rings;
    uint32_t searched_size;
    unsigned visits;
};

/* One ring while it is drained. The program can scribble on the row, so its numbers are copied. */
struct ring {
    struct rank_view *rank;
    struct drain_state *state;
    struct trace_ring_row *row;
    row_ref ref;
    uint32_t capacity;
    uint64_t taken, written;
};

struct drain *drain_create(const struct probe_node *node)
{
    struct drain *drain = g_new0(struct drain, 1);
    drain->node = node;
    drain->framer = trace_framer_create(node->name);
    drain->path = g_strconcat(node->results, "/" BUNDLE_FOLDER "/", node->name, TRACE_SUFFIX, NULL);
    drain->fd = -1;
    return drain;
}

void drain_destroy(struct drain *drain)
{
    if (drain == NULL)
        return;
    if (drain->fd >= 0)
        close(drain->fd);
    trace_framer_destroy(drain->framer);
    g_free(drain->path);
    g_free(drain);
}

struct drained_rank *drained_rank_open(const struct probe_node *node, struct rank_view *view)
{
    struct drain_state *state = probe_state_map(node, view, "trace", sizeof *state, true);
    if (state == NULL)
        state =
            mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (state == MAP_FAILED)
        g_error("out of memory");
    struct drained_rank *rank = g_new(struct drained_rank, 1);
    *rank = (struct drained_rank){view, state, .rings = g_array_new(FALSE, FALSE, sizeof(row_ref))};
    return rank;
}

void drained_rank_close(struct drained_rank *rank)
{
    munmap(rank->state, sizeof *rank->state);
    g_array_unref(rank->rings);
    g_free(rank);
}

static void find_rings(struct drained_rank *rank)
{
    rank_view_refresh(rank->view);
    if (rank->visits++ % VISITS_BETWEEN_SEARCHES != 0 && rank->searched_size == rank->view->size)
        return;
    rank->searched_size = rank->view->size;
    g_array_set_size(rank->rings, 0);
    for (row_ref ref = 0;
         rank_view_next(rank->view, &ref, ROW_TRACE_RING, sizeof(struct trace_ring_row)) != NULL;)
        g_array_append_val(rank->rings, ref);
}

/* False if the ring is not sound. */
static bool open_ring(const struct drained_rank *rank, guint number, struct ring *ring)
{
    const row_ref ref = g_array_index(rank->rings, row_ref, number);
    struct trace_ring_row *row = rank_view_row(rank->view, ref, ROW_TRACE_RING, sizeof *row);
    if (row == NULL)
        return false;
    *ring = (struct ring){rank->view, rank->state, row, ref, .capacity = row->capacity};
    ring->taken = __atomic_load_n(&row->taken, __ATOMIC_RELAXED);
    ring->written = __atomic_load_n(&row->written, __ATOMIC_ACQUIRE);
    size_t size = sizeof *row + ring->capacity * sizeof(struct trace_event);
    return ring->capacity > 0 && ring->written - ring->taken <= ring->capacity &&
           rank_view_row(rank->view, ref, ROW_TRACE_RING, size) != NULL;
}

/* The events so far may name rows that the view has not taken in. It cannot, once the rank has
 * ended and its file has another name; the packer then does the rest. */
static bool sees_all_rows(struct rank_view *view)
{
    uint32_t used = __atomic_load_n(&view->header->used, __ATOMIC_ACQUIRE);
    rank_view_refresh(view);
    return view->size >= used;
}

static uint64_t room_left(const struct ring *ring)
{
    uint64_t limit = ring->rank->plan.max_trace_per_rank;
    uint64_t used = ring->state->bytes_written + LIMIT_RESERVE;
    return limit > used ? limit - used : 0;
}

/* Call it while errno is the failure's. */
static int make_room_if_full(struct drain *drain)
{
    if (errno == ENOSPC || errno == EDQUOT)
        full_store_make_room(drain->node, drain->path);
    return -1;
}

static int fail_to_write(struct drain *drain, const char *why, struct error *error)
{
    error_set(error, "cannot write %s: %s", drain->path, why);
    return make_room_if_full(drain);
}

static int write_frame(struct drain *drain, struct ring *ring, struct error *error)
{
    if (drain->fd < 0 && (drain->fd = bundle_file_open(drain->path, error)) < 0)
        return make_room_if_full(drain);
    size_t size = trace_framer_size(drain->framer);
    if (trace_framer_write(drain->framer, drain->fd, error) != 0)
        return fail_to_write(drain, error->text, error);
    ring->state->bytes_written += size;
    return 0;
}

/* Writes the next `count` events, or as many as the size limit and the store allow. */
static int drain_chunk(struct drain *drain, struct ring *ring, size_t count, struct error *error)
{
    if (full_store_was_met(drain->node))
        count = 0;
    for (; count > 0; count /= 2) {
        size_t at = ring->taken % ring->capacity;
        size_t before_wrap = MIN(count, ring->capacity - at);
        trace_framer_begin(drain->framer, ring->rank);
        trace_framer_add(drain->framer, ring->row->events + at, before_wrap);
        trace_framer_add(drain->framer, ring->row->events, count - before_wrap);
        if (trace_framer_finish(drain->framer, ring->ref, ring->taken, false, error) != 0)
            return -1;
        if (trace_framer_size(drain->framer) <= room_left(ring))
            break;
    }
    if (count == 0) {
        ring->state->at_limit = true;
        return 0;
    }
    if (write_frame(drain, ring, error) != 0)
        return -1;
    ring->taken += count;
    __atomic_store_n(&ring->row->taken, ring->taken, __ATOMIC_RELEASE);
    return 0;
}

static int drain_ring(struct drain *drain, struct ring *ring, bool flush, struct error *error)
{
    uint64_t least = flush ? 1 : CLAMP(ring->capacity / 4, 1, TRACE_CHUNK_EVENTS);
    while (!ring->state->at_limit && ring->written - ring->taken >= least) {
        size_t count = MIN(ring->written - ring->taken, TRACE_CHUNK_EVENTS);
        if (drain_chunk(drain, ring, count, error) != 0)
            return -1;
    }
    return 0;
}

double drain_running(struct drain *drain, struct drained_rank *rank, bool flush,
                     struct error *error)
{
    double fullest = 0;
    rank->state->seen_alive = clock_ticks(rank->view->header->clock);
    find_rings(rank);
    for (guint i = 0; i < rank->rings->len && !rank->state->at_limit; i++) {
        struct ring ring;
        if (!open_ring(rank, i, &ring) || !sees_all_rows(rank->view))
            continue;
        fullest = MAX(fullest, (double)(ring.written - ring.taken) / ring.capacity);
        if (drain_ring(drain, &ring, flush, error) != 0)
            return -1;
    }
    return fullest;
}

static void add_to_gap(struct trace_event *gap, const struct trace_event *event)
{
    if (gap->count == 0)
        gap->start = event->start;
    gap->end = event->end;
    gap->count += event->kind == TRACE_CALL ? 1 : event->count;
}

/* The run of polls or the gap that was still growing, with all that the size limit held back. */
static struct trace_event last_event(const struct ring *ring)
{
    if (ring->taken == ring->written)
        return ring->row->held;
    struct trace_event gap = {.kind = TRACE_GAP, .peer = PEER_NONE};
    for (uint64_t at = ring->taken; at != ring->written; at++) {
        const struct trace_event *event = &ring->row->events[at % ring->capacity];
        if (!trace_event_is_part(event))
            add_to_gap(&gap, event);
    }
    if (ring->row->held.count > 0)
        add_to_gap(&gap, &ring->row->held);
    return gap;
}

/* A rank that hangs does so in a call that never becomes an event. */
static void add_unfinished_call(struct drain *drain, const struct ring *ring)
{
    const struct lane_row *lane =
        rank_view_row(ring->rank, ring->row->lane, ROW_LANE, sizeof *lane);
    if (lane == NULL || lane->open == 0 || lane->entered == 0)
        return;
    const struct plan *plan = &ring->rank->plan;
    uint64_t entered_ns =
        rank_view_ns(ring->rank, lane->entered - ring->rank->header->init_returned);
    if (entered_ns < plan->trace_start_ns ||
        (plan->trace_length_ns > 0 && entered_ns - plan->trace_start_ns > plan->trace_length_ns))
        return;
    /* The rank may have died between recording the call and closing it. */
    if (ring->written > 0 &&
        ring->row->events[(ring->written - 1) % ring->capacity].start == lane->entered)
        return;
    const struct trace_event event = {
        .start = lane->entered,
        .end = MAX(lane->entered, ring->state->seen_alive),
        .site = ring->row->lane,
        .peer = lane_open_peer(lane->open),
        .call = lane_open_call(lane->open),
        .flags = TRACE_IS_UNFINISHED,
    };
    trace_framer_add(drain->framer, &event, 1);
}

static int close_ring(struct drain *drain, struct ring *ring, struct error *error)
{
    const struct trace_event last = last_event(ring);
    trace_framer_begin(drain->framer, ring->rank);
    if (last.count > 0)
        trace_framer_add(drain->framer, &last, 1);
    add_unfinished_call(drain, ring);
    if (trace_framer_finish(drain->framer, ring->ref, ring->taken, true, error) != 0)
        return -1;
    return write_frame(drain, ring, error);
}

static int close_rings(struct drain *drain, struct drained_rank *rank, struct error *error)
{
    find_rings(rank);
    for (guint i = 0; i < rank->rings->len; i++) {
        struct ring ring;
        if (open_ring(rank, i, &ring) &&
            (drain_ring(drain, &ring, true, error) != 0 || close_ring(drain, &ring, error) != 0))
            return -1;
    }
    if (drain->fd < 0)
        return 0;
    if (fdatasync(drain->fd) != 0)
        return fail_to_write(drain, g_strerror(errno), error);
    bundle_file_seal(drain->fd);
    return 0;
}

int drain_ended(struct drain *drain, struct drained_rank *rank, struct error *error)
{
    const bool was_full = full_store_was_met(drain->node);
    if (close_rings(drain, rank, error) == 0)
        return 0;
    if (was_full || !full_store_was_met(drain->node))
        return -1;
    log_warning("the trace will have a gap: %s", error->text);
    return close_rings(drain, rank, error);
}
