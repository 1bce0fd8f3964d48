/* Times the calls that may find nothing: MPI_Test*, MPI_Iprobe and their like. All are counted. */
#ifndef MPIPROF_POLLS_H
#define MPIPROF_POLLS_H

#include "sampler/mpi/call.h"

/* Of the polls in a long run of quick failures, one in this many is timed. */
#define POLL_STRIDE_BITS 6
#define POLL_STRIDE (1 << POLL_STRIDE_BITS)
/* Estimates are poor where polls are slow. So for each SLOW_POLL_NS that one took, one more is
 * timed for certain, up to a limit. That costs about 4% of the slow poll's own time. */
#define SLOW_POLL_NS 400
#define MOST_EXACT_POLLS 2048

/* In ticks: what two readings of the clock differ by with nothing between, and SLOW_POLL_NS. */
struct poll_timing {
    uint64_t overhead, slow;
};

extern INTERNAL struct poll_timing poll_timing;

/* Measures poll_timing. `rate` is in ticks a nanosecond. */
void polls_calibrate(double rate);

/* How many polls pass before one is drawn, if each has a chance of one in POLL_STRIDE. */
uint32_t polls_until_sample(uint64_t *random);

/* Whether a poll is timed depends only on earlier polls and on chance, so weighting the timed
 * ones gives an unbiased sum, whatever this one turns out to be. */
static inline void poll_begin(struct call *call)
{
    struct site *site = call->site;
    call->start = call->end = 0;
    if (LIKELY(site->untimed_polls != 0)) {
        site->untimed_polls--;
        return;
    }
    call->poll_is_sample = site->exact_polls == 0;
    site->exact_polls -= !call->poll_is_sample;
    call_begin(call);
}

static inline void poll_count_time(struct call *call)
{
    struct site *site = call->site;
    uint64_t ticks = call_stop_clock(call);
    site_count_time(site, ticks);
    if (call->poll_is_sample) {
        /* The polls that it stands for did not read the clock. */
        uint64_t own = ticks > poll_timing.overhead ? ticks - poll_timing.overhead : 0;
        site->figures->ticks += own * (POLL_STRIDE - 1);
        site->figures->ticks_variance +=
            (double)own * (double)own * POLL_STRIDE * (POLL_STRIDE - 1);
    }
    if (ticks > poll_timing.slow) {
        uint64_t exact = site->exact_polls + ticks / poll_timing.slow;
        site->exact_polls = exact < MOST_EXACT_POLLS ? (uint32_t)exact : MOST_EXACT_POLLS;
    }
    if (site->exact_polls == 0)
        site->untimed_polls = polls_until_sample(&call->thread->random);
    if (call_may_be_traced(call))
        call->thread->in_trace_window = trace_covers(call->start);
}

/* `found` points at an int that is 0 if the poll found nothing. Returns whether it found
 * something. It is not read if the call failed. */
static inline bool poll_end(struct call *call, word result, word found)
{
    struct site *site = call->site;
    if (UNLIKELY(call->start != 0))
        poll_count_time(call);
    else
        site->figures->count++;
    if (LIKELY((int)result == 0 && *(const int *)found == 0)) {
        site->figures->failed_polls++;
        if (call_may_be_traced(call) && call->thread->in_trace_window)
            trace_failed_poll(call->thread, site, call->start, call->end);
        return false;
    }
    /* Where polls succeed, the next is likely to as well. */
    site->exact_polls += site->exact_polls == 0;
    site->untimed_polls = 0;
    if (call->start == 0 && call_may_be_traced(call))
        call->start = call->end = ticks_now();
    call_open_event(call);
    return (int)result == 0;
}

#endif
