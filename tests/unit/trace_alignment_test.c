/* Runs on nodes whose clocks are wrong by known amounts. Each call's `count` is its true start. */
#include <check.h>
#include <stdlib.h>

#include "tests/unit/trace_fixture.h"

Suite *trace_alignment_suite(void);

#define NODES 6
#define STEPS 1000
#define STEP_NS INT64_C(2000000)
#define LATENCY_NS 1500
#define QUANTUM_NS 15

static int64_t delay(GRand *random)
{
    return LATENCY_NS + g_rand_int_range(random, 0, 3000);
}

/* Node 0 keeps true time. Offsets reach from microseconds to hours. */
static struct trace_fixture *with_wrong_clocks(GRand *random, double most_drift)
{
    static const double offsets[NODES] = {0, 3e4, 2e6, 7e8, 5e9, 4e12};
    struct trace_fixture *fixture = trace_fixture_create(NODES, 1);
    for (int node = 1; node < NODES; node++)
        fixture->clocks[node] =
            (struct trace_fixture_clock){offsets[node] * g_rand_double_range(random, -1, 1),
                                         g_rand_double_range(random, -most_drift, most_drift), 0};
    return fixture;
}

static void pass_message(struct trace_fixture *fixture, GRand *random, int from, int to,
                         int64_t time)
{
    trace_fixture_send(fixture, from, to, 0, 8, time + 1000, time + 1200);
    trace_fixture_receive(fixture, to, from, 0, 8, time, time + 1000 + delay(random));
}

static void add_chain(struct trace_fixture *fixture, GRand *random, bool both_ways)
{
    for (int64_t time = 0; time < STEPS * STEP_NS; time += STEP_NS) {
        for (int node = 1; node < NODES; node++) {
            pass_message(fixture, random, node - 1, node, time + 20000 * node);
            if (both_ways)
                pass_message(fixture, random, node, node - 1, time + 20000 * node + 10000);
        }
    }
}

/* The last node enters `lateness` after the others. */
static void add_barriers(struct trace_fixture *fixture, GRand *random, int64_t from,
                         int64_t lateness)
{
    for (int64_t time = from; time < from + STEPS * STEP_NS; time += STEP_NS) {
        for (int node = 0; node < NODES; node++) {
            int64_t entered = time + g_rand_int_range(random, 0, 500);
            entered += node == NODES - 1 ? lateness : 0;
            trace_fixture_call(fixture, node, "MPI_Barrier", entered,
                               time + lateness + 500 + delay(random),
                               (struct trace_event){.count = entered});
        }
    }
}

static int64_t largest_error(const struct trace_fixture *fixture)
{
    int64_t largest = 0;
    for (guint i = 0; i < fixture->read_events->len; i++) {
        const struct timeline_event *event = FIXTURE_AT(fixture, read_events, timeline_event, i);
        if (event->kind == TIMELINE_CALL)
            largest = MAX(largest, llabs(event->start + fixture->trace->origin - 1000000000 -
                                         (int64_t)event->count));
    }
    return largest;
}

static void assert_in_order(const struct trace_fixture *fixture, guint messages)
{
    ck_assert_uint_eq(fixture->messages->len, messages);
    for (guint i = 0; i < messages; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        g_assert(message->sent.event != 0 && message->received.event != 0);
        g_assert_cmpint(
            FIXTURE_AT(fixture, read_events, timeline_event, message->sent.event - 1)->start, <=,
            FIXTURE_AT(fixture, read_events, timeline_event, message->received.event - 1)->end);
    }
    for (guint i = 1; i < fixture->read_events->len; i++)
        g_assert_cmpint(FIXTURE_AT(fixture, read_events, timeline_event, i - 1)->start, <=,
                        FIXTURE_AT(fixture, read_events, timeline_event, i)->start);
}

START_TEST(messages_recover_offsets_and_drifts)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = with_wrong_clocks(random, 100e-6);
    add_chain(fixture, random, true);
    trace_fixture_replay(fixture);
    assert_in_order(fixture, 2 * STEPS * (NODES - 1));
    const struct trace_summary *summary = trace_summary(fixture->trace);
    ck_assert_int_lt(largest_error(fixture), LATENCY_NS);
    ck_assert_int_le(largest_error(fixture), summary->uncertainty);
    ck_assert_int_lt(summary->uncertainty, 2 * NODES * LATENCY_NS);
    ck_assert_uint_eq(summary->unaligned_nodes, 0);
}
END_TEST

/* The run is a window, an hour after its start. */
START_TEST(collectives_recover_offsets_and_drifts)
{
    const int64_t window = 3600 * INT64_C(1000000000);
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = with_wrong_clocks(random, 100e-6);
    for (int node = 0; node < NODES; node++)
        trace_fixture_call(fixture, node, NULL, 0, window, (struct trace_event){0});
    add_barriers(fixture, random, window, 0);
    trace_fixture_replay(fixture);
    ck_assert_int_lt(largest_error(fixture), LATENCY_NS);
    ck_assert_int_le(largest_error(fixture), trace_summary(fixture->trace)->uncertainty);
}
END_TEST

START_TEST(a_node_that_is_always_late_is_not_taken_for_a_wrong_clock)
{
    const int64_t lateness = STEP_NS / 2;
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = with_wrong_clocks(random, 20e-6);
    fixture->clocks[NODES - 1].offset = (_i - 2) * 1e7;
    add_barriers(fixture, random, 0, lateness);
    trace_fixture_replay(fixture);
    double waited = 0;
    for (guint i = 0; i < fixture->waits->len; i++) {
        const struct timeline_wait *wait = FIXTURE_AT(fixture, waits, timeline_wait, i);
        waited += wait->cause == NODES - 1 ? (double)(wait->end - wait->start) : 0;
    }
    ck_assert_double_eq_tol(waited / (double)(lateness * STEPS * (NODES - 1)), 1, 0.05);
    ck_assert_int_le(largest_error(fixture), trace_summary(fixture->trace)->uncertainty);
}
END_TEST

/* From a sway that the repairs can follow to one that only holding receives can mend. */
START_TEST(no_message_arrives_before_it_was_sent_when_the_drift_changes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = with_wrong_clocks(random, 50e-6);
    for (int node = 1; node < NODES; node += 2)
        fixture->clocks[node].wander = 3000 << 2 * _i;
    add_chain(fixture, random, true);
    trace_fixture_replay(fixture);
    assert_in_order(fixture, 2 * STEPS * (NODES - 1));
    ck_assert_int_le(largest_error(fixture), trace_summary(fixture->trace)->uncertainty);
}
END_TEST

START_TEST(a_pipeline_is_put_in_order_and_said_to_be_unaligned)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = with_wrong_clocks(random, 100e-6);
    add_chain(fixture, random, false);
    trace_fixture_replay(fixture);
    assert_in_order(fixture, STEPS * (NODES - 1));
    ck_assert_uint_eq(trace_summary(fixture->trace)->unaligned_nodes, NODES - 1);
}
END_TEST

START_TEST(right_clocks_are_left_alone)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(TraceFixture) fixture = trace_fixture_create(NODES, 1);
    add_chain(fixture, random, false);
    trace_fixture_replay(fixture);
    ck_assert_int_lt(largest_error(fixture), QUANTUM_NS);
}
END_TEST

Suite *trace_alignment_suite(void)
{
    TCase *tests = tcase_create("trace_alignment");
    tcase_add_loop_test(tests, messages_recover_offsets_and_drifts, 0, 5);
    tcase_add_loop_test(tests, collectives_recover_offsets_and_drifts, 0, 5);
    tcase_add_loop_test(tests, a_node_that_is_always_late_is_not_taken_for_a_wrong_clock, 0, 5);
    tcase_add_loop_test(tests, no_message_arrives_before_it_was_sent_when_the_drift_changes, 0, 4);
    tcase_add_loop_test(tests, a_pipeline_is_put_in_order_and_said_to_be_unaligned, 0, 5);
    tcase_add_test(tests, right_clocks_are_left_alone);
    Suite *suite = suite_create("trace_alignment");
    suite_add_tcase(suite, tests);
    return suite;
}
