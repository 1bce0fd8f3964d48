#include <stdlib.h>

#include "sampler/mpi/trace.h"
#include "sampler/preload/arena.h"
#include "tests/unit/sampler/suites.h"

struct tally {
    uint64_t calls, gaps, parts_owed, faults;
};

static void take(struct tally *tally, const struct trace_event *event)
{
    if (event->kind == TRACE_COMPLETED) {
        tally->faults += tally->parts_owed-- == 0;
        return;
    }
    tally->faults += tally->parts_owed != 0;
    tally->parts_owed = event->kind == TRACE_CALL ? event->count : 0;
    tally->calls += event->kind == TRACE_CALL ? 1 : event->count;
    tally->gaps += event->kind == TRACE_GAP;
}

static void drain(struct tally *tally, struct trace_ring_row *ring)
{
    for (; ring->taken < ring->written; ring->taken++)
        take(tally, &ring->events[ring->taken % ring->capacity]);
    tally->faults += tally->parts_owed != 0;
}

START_TEST(every_call_is_a_whole_event_or_counted_in_a_gap)
{
    make_test_arena(128 << 10);
    struct thread *thread = thread_current();
    const struct site sites[] = {{.call = 1, .row = 64}, {.call = 2, .row = 128}};
    trace_window.length = UINT64_MAX;
    struct tally tally = {0};
    unsigned seed = 3;
    const uint64_t calls = 100000;
    for (uint64_t now = 1; now <= calls; now++) {
        const struct site *site = &sites[rand_r(&seed) % 8 == 0];
        if (rand_r(&seed) % 2) {
            trace_failed_poll(thread, site, now, now);
        } else {
            struct trace_event *event = trace_open(thread, site, now, now);
            for (int parts = rand_r(&seed) % 6; event != NULL && parts > 0; parts--) {
                event->count++;
                trace_part(thread, &event, TRACE_COMPLETED);
            }
            if (event != NULL)
                trace_close(thread);
        }
        if (rand_r(&seed) % 300 == 0)
            drain(&tally, thread->ring);
    }
    drain(&tally, thread->ring);
    ck_assert_uint_eq(tally.calls + thread->ring->held.count, calls);
    ck_assert_uint_eq(tally.faults, 0);
    ck_assert_uint_gt(tally.gaps, 10);
}
END_TEST

void add_ring_tests(TCase *tests)
{
    tcase_add_test(tests, every_call_is_a_whole_event_or_counted_in_a_gap);
}
