/* Writes events into a lane's ring. It never waits: what does not fit becomes a gap. */
#ifndef MPIPROF_TRACE_H
#define MPIPROF_TRACE_H

#include "sampler/preload/thread.h"

struct trace_window {
    uint64_t start, length; /* in ticks; the length is 0 if the plan does not trace */
    uint32_t breaks;        /* how often recording has begun late or resumed */
    uint64_t break_start, break_end;
};

extern INTERNAL struct trace_window trace_window;

/* Sets the window from the plan, as MPI_Init returns at `now`. `rate` is in ticks a nanosecond. */
void trace_start(uint64_t now, double rate);

/* Has every lane say that nothing was recorded in this time. */
void trace_note_break(uint64_t start, uint64_t end);

static inline bool trace_covers(uint64_t ticks)
{
    return ticks - trace_window.start < trace_window.length;
}

/* Does all that trace_open() does not inline. False if the call is not to have an event. */
bool trace_make_way(struct thread *thread, uint64_t start, uint64_t end);

/* The collector's core read the ring last, and a store would wait for it to give the line up. */
static inline void trace_claim_line(const struct trace_event *event)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*event));
#else
    __builtin_prefetch(event, 1);
#endif
}

static inline struct trace_event *trace_slot(struct thread *thread)
{
    struct trace_ring_row *ring = thread->ring;
    trace_claim_line(&ring->events[(thread->trace_next + 8) & (ring->capacity - 1)]);
    return &ring->events[thread->trace_next++ & (ring->capacity - 1)];
}

/* The event of a call, or NULL. Nothing is visible until trace_close(). */
static inline struct trace_event *trace_open(struct thread *thread, const struct site *site,
                                             uint64_t start, uint64_t end)
{
    if (UNLIKELY(thread->trace_next >= thread->trace_limit || thread->ring->held.count != 0 ||
                 thread->trace_breaks_seen != PEEK(trace_window.breaks)) &&
        !trace_make_way(thread, start, end))
        return NULL;
    struct trace_event *event = trace_slot(thread);
    *event = (struct trace_event){.start = start,
                                  .end = end,
                                  .site = site->row,
                                  .peer = PEER_NONE,
                                  .call = (uint16_t)site->call,
                                  .kind = TRACE_CALL};
    return event;
}

/* A part of the call `*event`. If the ring is full the whole call becomes a gap: then `*event` is
 * set to NULL, and NULL is returned. */
struct trace_event *trace_part(struct thread *thread, struct trace_event **event,
                               enum trace_kind kind);

static inline void trace_close(struct thread *thread)
{
    STORE(thread->ring->written, thread->trace_next);
}

/* Ends what is held and starts a run of polls, or counts the poll into a gap. */
void trace_start_polls(struct thread *thread, const struct site *site, uint64_t start,
                       uint64_t end);

/* Adds a failed poll to the run that is held, or starts one. `end` is 0 if it was not timed. */
static inline void trace_failed_poll(struct thread *thread, const struct site *site, uint64_t start,
                                     uint64_t end)
{
    struct trace_ring_row *ring = thread->ring;
    if (UNLIKELY(ring == NULL || ring->held.count == 0 || ring->held.site != site->row ||
                 ring->held.call != site->call ||
                 thread->trace_breaks_seen != PEEK(trace_window.breaks))) {
        trace_start_polls(thread, site, start, end);
        return;
    }
    ring->held.count++;
    if (end != 0)
        ring->held.end = end;
}

#endif
