#include "sampler/mpi/trace.h"

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define FIRST_RING_EVENTS (1U << 16)
#define LATER_RING_EVENTS (1U << 14)
#define SMALLEST_RING_EVENTS (1U << 6)

struct trace_window trace_window;

void trace_start(uint64_t now, double rate)
{
    const struct plan *plan = &process.plan;
    /* The whole run's window opens early enough to hold MPI_Init. */
    trace_window.start = plan->trace_start_ns == 0
                             ? arena->started.ticks
                             : now + (uint64_t)((double)plan->trace_start_ns * rate);
    uint64_t end = now + (uint64_t)((double)(plan->trace_start_ns + plan->trace_length_ns) * rate);
    trace_window.length = (plan->trace_length_ns == 0 ? INT64_MAX : end) - trace_window.start;
    if (plan->trace_start_ns != 0)
        trace_note_break(now, trace_window.start);
}

void trace_note_break(uint64_t start, uint64_t end)
{
    /* A pause before the window is part of the wait for it. */
    if (trace_window.length == 0 || end < trace_window.start)
        return;
    trace_window.break_start = start;
    trace_window.break_end = end;
    __atomic_fetch_add(&trace_window.breaks, 1, __ATOMIC_RELEASE);
}

/* The tables must stay exact, so a ring takes at most half of the room that is left. */
static bool make_ring(struct thread *thread)
{
    static uint32_t rings;
    if (thread->muted || thread->has_no_ring)
        return false;
    uint32_t capacity = __atomic_fetch_add(&rings, 1, __ATOMIC_RELAXED) == 0 ? FIRST_RING_EVENTS
                                                                             : LATER_RING_EVENTS;
    for (; capacity >= SMALLEST_RING_EVENTS && thread->ring == NULL; capacity /= 2) {
        size_t bytes = sizeof *thread->ring + capacity * sizeof(struct trace_event);
        if (bytes <= arena_room() / 2 && (thread->ring = row_create(bytes)) != NULL) {
            thread->ring->lane = row_ref_of(thread->lane);
            thread->ring->capacity = capacity;
            row_publish(thread->ring, ROW_TRACE_RING);
        }
    }
    thread->has_no_ring = thread->ring == NULL;
    if (thread->has_no_ring)
        arena_flag(RANK_SCRATCH_FULL);
    return !thread->has_no_ring;
}

static bool find_room(struct thread *thread)
{
    thread->trace_limit = LOAD(thread->ring->taken) + thread->ring->capacity;
    return thread->trace_next < thread->trace_limit;
}

static bool has_room(struct thread *thread, uint64_t events)
{
    return thread->trace_next + events <= thread->trace_limit ||
           (find_room(thread) && thread->trace_next + events <= thread->trace_limit);
}

/* What is held, if anything, is lost with it. */
static void lose(struct thread *thread, uint64_t start, uint64_t end)
{
    struct trace_event *held = &thread->ring->held;
    *held = (struct trace_event){.kind = TRACE_GAP,
                                 .start = held->count != 0 ? held->start : start,
                                 .end = end,
                                 .count = held->count + 1,
                                 .peer = PEER_NONE};
}

bool trace_make_way(struct thread *thread, uint64_t start, uint64_t end)
{
    if (thread->ring == NULL && !make_ring(thread))
        return false;
    /* After a gap, wait for real room: many short gaps are worse than one long one. */
    struct trace_event *held = &thread->ring->held;
    bool in_gap = held->count != 0 && held->kind == TRACE_GAP;
    if (!has_room(thread, in_gap ? thread->ring->capacity / 4 : 3)) {
        lose(thread, start, end);
        return false;
    }
    if (held->count != 0) {
        *trace_slot(thread) = *held;
        held->count = 0;
    }
    uint32_t breaks = LOAD(trace_window.breaks);
    if (thread->trace_breaks_seen != breaks) {
        thread->trace_breaks_seen = breaks;
        *trace_slot(thread) = (struct trace_event){.kind = TRACE_GAP,
                                                   .start = trace_window.break_start,
                                                   .end = trace_window.break_end,
                                                   .peer = PEER_NONE};
    }
    trace_close(thread);
    return true;
}

struct trace_event *trace_part(struct thread *thread, struct trace_event **event,
                               enum trace_kind kind)
{
    const struct trace_event *call = *event;
    if (UNLIKELY(!has_room(thread, 1))) {
        thread->trace_next = thread->ring->written;
        lose(thread, call->start, call->end);
        return *event = NULL;
    }
    struct trace_event *part = trace_slot(thread);
    *part = (struct trace_event){.start = call->start,
                                 .end = call->end,
                                 .site = call->site,
                                 .peer = PEER_NONE,
                                 .call = call->call,
                                 .kind = (uint8_t)kind};
    return part;
}

void trace_start_polls(struct thread *thread, const struct site *site, uint64_t start, uint64_t end)
{
    if (end == 0)
        start = end = ticks_now();
    if (trace_covers(start) && trace_make_way(thread, start, end))
        thread->ring->held = (struct trace_event){.kind = TRACE_POLLS,
                                                  .start = start,
                                                  .end = end,
                                                  .count = 1,
                                                  .site = site->row,
                                                  .call = (uint16_t)site->call,
                                                  .peer = PEER_NONE};
}
