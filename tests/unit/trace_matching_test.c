/* Which send meets which receive, and who waited for whom. */
#include <check.h>
#include <stdlib.h>

#include "aggregator/trace/matching.h"
#include "tests/unit/trace_fixture.h"

Suite *trace_matching_suite(void);

#define US INT64_C(1000)
#define QUANTUM_NS 15

static void start(struct trace_fixture *fixture, int rank, const char *name, int flags, int peer,
                  int tag, uint64_t request, int64_t time)
{
    trace_fixture_call(
        fixture, rank, name, time, time + 100,
        (struct trace_event){.flags = flags, .peer = peer, .tag = tag, .request = request});
}

static void wait_call(struct trace_fixture *fixture, int rank, const char *name, int64_t from,
                      int64_t to)
{
    trace_fixture_call(fixture, rank, name, from, to, (struct trace_event){.peer = PEER_NONE});
}

static void ends(struct trace_fixture *fixture, int rank, enum trace_kind kind, uint64_t request,
                 int peer)
{
    trace_fixture_part(fixture, rank,
                       (struct trace_event){.kind = kind, .request = request, .peer = peer});
}

static const struct timeline_event *event_with_id(const struct trace_fixture *fixture, uint64_t id)
{
    g_assert(id >= 1 && id <= fixture->read_events->len);
    return FIXTURE_AT(fixture, read_events, timeline_event, id - 1);
}

#define SENDERS 3
#define MESSAGES 300

struct truth {
    int source, tag;
    bool taken;
};

/* As MPI would: the first message of some sender that fits. Returns its number. */
static int take(struct truth *sent, int source, int tag)
{
    for (int i = 0;; i++) {
        if (!sent[i].taken && sent[i].source == source && (tag == TAG_ANY || sent[i].tag == tag)) {
            sent[i].taken = true;
            return i;
        }
    }
}

/* All sizes are equal, and the truth travels in `count`, which matching does not read. */
START_TEST(receives_that_end_in_any_order_get_their_own_messages)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = trace_fixture_create(SENDERS + 1, SENDERS + 1);
    struct truth sent[MESSAGES];
    int64_t time = 0;
    for (int i = 0; i < MESSAGES; i++, time += US) {
        sent[i] = (struct truth){g_rand_int_range(random, 1, SENDERS + 1),
                                 g_rand_int_range(random, 0, 3), false};
        trace_fixture_call(
            fixture, sent[i].source, "MPI_Send", time, time + 100,
            (struct trace_event){.flags = TRACE_IS_SEND, .tag = sent[i].tag, .count = i});
    }
    int open[MESSAGES], open_count = 0;
    for (int posted = 0; posted < MESSAGES || open_count > 0; time += US) {
        if (posted < MESSAGES && (open_count == 0 || g_rand_int_range(random, 0, 9) < 5)) {
            int some = g_rand_int_range(random, 0, MESSAGES);
            while (sent[some].taken)
                some = (some + 1) % MESSAGES;
            int tag = g_rand_int_range(random, 0, 4) == 0 ? TAG_ANY : sent[some].tag;
            int peer = g_rand_int_range(random, 0, 4) == 0 ? PEER_ANY : sent[some].source;
            open[open_count] = take(sent, sent[some].source, tag);
            start(fixture, 0, "MPI_Irecv", TRACE_IS_POST, peer, tag, 1 + open[open_count++], time);
            posted++;
            continue;
        }
        int which = g_rand_int_range(random, 0, open_count), got = open[which];
        open[which] = open[--open_count];
        trace_fixture_call(fixture, 0, "MPI_Wait", time, time + 100,
                           (struct trace_event){.count = got});
        trace_fixture_part(fixture, 0,
                           (struct trace_event){.kind = TRACE_RECEIVED,
                                                .request = 1 + got,
                                                .peer = sent[got].source,
                                                .tag = sent[got].tag});
    }
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->messages->len, MESSAGES);
    for (guint i = 0; i < MESSAGES; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        g_assert_cmpuint(event_with_id(fixture, message->sent.event)->count, ==,
                         event_with_id(fixture, message->received.event)->count);
    }
}
END_TEST

START_TEST(a_cancelled_receive_takes_no_message)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    start(fixture, 0, "MPI_Irecv", TRACE_IS_POST, 1, 0, 7, 0);
    wait_call(fixture, 0, "MPI_Cancel", 1 * US, 2 * US);
    ends(fixture, 0, TRACE_CANCEL_ASKED, 7, PEER_NONE);
    trace_fixture_send(fixture, 1, 0, 0, 8, 3 * US, 4 * US);
    trace_fixture_receive(fixture, 0, 1, 0, 8, 5 * US, 6 * US);
    wait_call(fixture, 0, "MPI_Wait", 7 * US, 8 * US);
    ends(fixture, 0, TRACE_CANCELLED, 7, PEER_NONE);
    trace_fixture_replay(fixture);

    ck_assert_uint_eq(fixture->messages->len, 1);
    ck_assert_uint_eq(FIXTURE_AT(fixture, messages, timeline_message, 0)->sent.event, 3);
    ck_assert_uint_eq(FIXTURE_AT(fixture, messages, timeline_message, 0)->received.event, 4);
    const struct timeline_request *request = FIXTURE_AT(fixture, requests, timeline_request, 0);
    ck_assert(request->started.event == 1 && request->cancel_event == 2 &&
              request->ended.event == 5);
    ck_assert_int_eq(request->outcome, REQUEST_CANCELLED);
}
END_TEST

START_TEST(requests_that_share_a_handle_end_oldest_first)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    for (int i = 0; i < 4; i++)
        start(fixture, 0, "MPI_Isend", TRACE_IS_SEND, 1, 0, 9, i * US);
    for (int i = 0; i < 3; i++) {
        wait_call(fixture, 0, "MPI_Wait", (4 + i) * US, (4 + i) * US + 100);
        ends(fixture, 0, TRACE_COMPLETED, 9, PEER_NONE);
    }
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->requests->len, 4);
    for (guint i = 0; i < 4; i++) {
        const struct timeline_request *request = FIXTURE_AT(fixture, requests, timeline_request, i);
        ck_assert_uint_eq(request->started.event, 1 + i);
        ck_assert_uint_eq(request->ended.event, i < 3 ? 5 + i : 0);
    }
}
END_TEST

START_TEST(the_count_holds_when_too_many_messages_are_in_flight)
{
    const int64_t total = MOST_IN_FLIGHT + 10;
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    fixture->chunk_events = TRACE_CHUNK_EVENTS;
    for (int64_t i = 0; i < total; i++) {
        trace_fixture_send(fixture, 0, 1, 0, 8, i * US, i * US + 100);
        trace_fixture_receive(fixture, 1, 0, 0, 8, (total + i) * US, (total + i) * US + 100);
    }
    trace_fixture_replay(fixture);
    guint matched = 0;
    for (guint i = 0; i < fixture->messages->len; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        matched +=
            message->sent.event != 0 && message->received.event == message->sent.event + total;
    }
    ck_assert_uint_eq(matched, MOST_IN_FLIGHT);
}
END_TEST

/* Equal messages in step, of which one rank misses the first five. A call that began before a
 * window is not recorded, so the gap may say that it ended earlier. */
START_TEST(matching_recovers_after_a_gap)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    const int late = _i % 2;
    trace_fixture_call(fixture, late, NULL, 0, (_i < 2 ? 49 : 39) * US,
                       (struct trace_event){.count = 5});
    for (int64_t i = 0; i < 20; i++) {
        if (late != 0 || i >= 5)
            trace_fixture_send(fixture, 0, 1, 0, 8, (10 * i + 1) * US, (10 * i + 2) * US);
        if (late != 1 || i >= 5)
            trace_fixture_receive(fixture, 1, 0, 0, 8, 10 * i * US, (10 * i + 3) * US);
    }
    trace_fixture_replay(fixture);
    guint matched = 0;
    for (guint i = 0; i < fixture->messages->len; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        if (message->sent.event != 0 && message->received.event != 0) {
            ck_assert(message->inferred);
            ck_assert_int_lt(llabs(message->received.time - message->sent.time - 2 * US),
                             QUANTUM_NS);
            matched++;
        }
    }
    ck_assert_uint_eq(matched, 15);
    ck_assert_uint_eq(fixture->messages->len, 20);
}
END_TEST

/* The sender is one message ahead, so the long receive seems to wait for the next one. */
START_TEST(a_wait_that_rests_on_a_guess_says_so)
{
    const bool has_gap = _i;
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    if (has_gap)
        trace_fixture_call(fixture, 0, NULL, 0, 5 * US, (struct trace_event){.count = 1});
    trace_fixture_receive(fixture, 1, 0, 0, 8, 10 * US, 50 * US);
    trace_fixture_send(fixture, 0, 1, 0, 8, 40 * US, 70 * US);
    trace_fixture_receive(fixture, 1, 0, 0, 8, 60 * US, 80 * US);
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->waits->len, 1);
    ck_assert(FIXTURE_AT(fixture, waits, timeline_wait, 0)->inferred == has_gap);
}
END_TEST

/* No gap explains the first receive, so the second message may be either receive's. */
START_TEST(a_receive_without_a_send_makes_later_matches_inferred)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    trace_fixture_receive(fixture, 1, 0, 0, 8, 0, 10 * US);
    trace_fixture_receive(fixture, 1, 0, 0, 8, 20 * US, 50 * US);
    trace_fixture_send(fixture, 0, 1, 0, 8, 40 * US, 41 * US);
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->messages->len, 2);
    ck_assert(FIXTURE_AT(fixture, messages, timeline_message, 1)->inferred);
    ck_assert(FIXTURE_AT(fixture, waits, timeline_wait, 0)->inferred);
}
END_TEST

static void assert_waited(const struct trace_fixture *fixture, int rank, enum wait_kind kind,
                          int cause, const char *call, int64_t ns)
{
    for (guint i = 0; i < fixture->waits->len; i++) {
        const struct timeline_wait *wait = FIXTURE_AT(fixture, waits, timeline_wait, i);
        if (wait->rank != rank || wait->kind != kind)
            continue;
        ck_assert_int_eq(wait->cause, cause);
        ck_assert_str_eq(wait->call->info.name, call);
        ck_assert_int_lt(llabs(wait->end - wait->start - ns), QUANTUM_NS);
        return;
    }
    ck_abort_msg("rank %d has no wait of kind %d", rank, kind);
}

START_TEST(a_waitall_waits_for_its_latest_sender_and_then_for_a_receiver)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(4, 4);
    start(fixture, 0, "MPI_Irecv", TRACE_IS_POST, 1, 0, 1, 0);
    start(fixture, 0, "MPI_Irecv", TRACE_IS_POST, 2, 0, 2, 1 * US);
    start(fixture, 0, "MPI_Isend", TRACE_IS_SEND, 3, 0, 3, 2 * US);
    wait_call(fixture, 0, "MPI_Waitall", 10 * US, 100 * US);
    ends(fixture, 0, TRACE_RECEIVED, 1, 1);
    ends(fixture, 0, TRACE_RECEIVED, 2, 2);
    ends(fixture, 0, TRACE_COMPLETED, 3, PEER_NONE);
    trace_fixture_send(fixture, 1, 0, 0, 0, 50 * US, 51 * US);
    trace_fixture_send(fixture, 2, 0, 0, 0, 30 * US, 31 * US);
    trace_fixture_receive(fixture, 3, 0, 0, 0, 80 * US, 110 * US);
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->waits->len, 2);
    assert_waited(fixture, 0, WAIT_LATE_SENDER, 1, "MPI_Waitall", 40 * US);
    assert_waited(fixture, 0, WAIT_LATE_RECEIVER, 3, "MPI_Waitall", 30 * US);
}
END_TEST

START_TEST(a_send_that_returned_did_not_wait_and_a_probe_did)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    trace_fixture_call(fixture, 0, "MPI_Probe", 0, 22 * US, (struct trace_event){.peer = PEER_ANY});
    trace_fixture_send(fixture, 1, 0, 0, 8, 20 * US, 21 * US);
    trace_fixture_receive(fixture, 0, 1, 0, 8, 40 * US, 41 * US);
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->waits->len, 1);
    assert_waited(fixture, 0, WAIT_LATE_SENDER, 1, "MPI_Probe", 20 * US);
}
END_TEST

static const struct collective_case {
    const char *call;
    int root;
    enum wait_kind kind;
    struct {
        int cause;
        int64_t us;
    } of_rank[3];
} collective_cases[] = {
    {"MPI_Barrier", PEER_NONE, WAIT_AT_BARRIER, {{1, 30}, {0, 0}, {1, 20}}},
    {"MPI_Allreduce", PEER_NONE, WAIT_AT_NXN, {{1, 30}, {0, 0}, {1, 20}}},
    {"MPI_Bcast", 2, WAIT_LATE_BROADCAST, {{2, 10}, {0, 0}, {0, 0}}},
    {"MPI_Reduce", 0, WAIT_EARLY_REDUCE, {{1, 30}, {0, 0}, {0, 0}}},
    {"MPI_Scan", PEER_NONE, WAIT_EARLY_SCAN, {{0, 0}, {0, 0}, {1, 20}}},
};

START_TEST(collectives_wait_by_their_pattern)
{
    static const int64_t entered[] = {0, 30 * US, 10 * US};
    const struct collective_case *expected = &collective_cases[_i];
    g_autoptr(TraceFixture) fixture = trace_fixture_create(3, 3);
    for (int rank = 0; rank < 3; rank++)
        trace_fixture_call(fixture, rank, expected->call, entered[rank], 50 * US,
                           (struct trace_event){.peer = expected->root, .bytes = 8});
    trace_fixture_replay(fixture);
    guint waiting = 0;
    for (int rank = 0; rank < 3; rank++) {
        if (expected->of_rank[rank].us == 0)
            continue;
        assert_waited(fixture, rank, expected->kind, expected->of_rank[rank].cause, expected->call,
                      expected->of_rank[rank].us * US);
        waiting++;
    }
    ck_assert_uint_eq(fixture->waits->len, waiting);
}
END_TEST

START_TEST(a_nonblocking_collective_waits_in_its_wait)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    for (int rank = 0; rank < 2; rank++) {
        start(fixture, rank, "MPI_Ibarrier", 0, PEER_NONE, 0, 5, 30 * US * rank);
        wait_call(fixture, rank, "MPI_Wait", (10 + 30 * rank) * US, 50 * US);
        ends(fixture, rank, TRACE_COMPLETED, 5, PEER_NONE);
    }
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->waits->len, 1);
    assert_waited(fixture, 0, WAIT_AT_BARRIER, 1, "MPI_Wait", 20 * US);
}
END_TEST

START_TEST(collectives_match_by_number_after_a_gap)
{
    g_autoptr(TraceFixture) fixture = trace_fixture_create(2, 2);
    trace_fixture_call(fixture, 0, "MPI_Barrier", 0, 50 * US, (struct trace_event){0});
    trace_fixture_call(fixture, 1, NULL, 0, 50 * US, (struct trace_event){.count = 1});
    fixture->collectives[1]++;
    trace_fixture_call(fixture, 0, "MPI_Barrier", 60 * US, 90 * US, (struct trace_event){0});
    trace_fixture_call(fixture, 1, "MPI_Barrier", 80 * US, 90 * US, (struct trace_event){0});
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->waits->len, 1);
    assert_waited(fixture, 0, WAIT_AT_BARRIER, 1, "MPI_Barrier", 20 * US);
}
END_TEST

Suite *trace_matching_suite(void)
{
    TCase *tests = tcase_create("trace_matching");
    tcase_add_loop_test(tests, receives_that_end_in_any_order_get_their_own_messages, 0, 20);
    tcase_add_test(tests, a_cancelled_receive_takes_no_message);
    tcase_add_test(tests, requests_that_share_a_handle_end_oldest_first);
    tcase_add_test(tests, the_count_holds_when_too_many_messages_are_in_flight);
    tcase_add_loop_test(tests, a_wait_that_rests_on_a_guess_says_so, 0, 2);
    tcase_add_test(tests, a_receive_without_a_send_makes_later_matches_inferred);
    tcase_add_loop_test(tests, matching_recovers_after_a_gap, 0, 4);
    tcase_add_test(tests, a_waitall_waits_for_its_latest_sender_and_then_for_a_receiver);
    tcase_add_test(tests, a_send_that_returned_did_not_wait_and_a_probe_did);
    tcase_add_loop_test(tests, collectives_wait_by_their_pattern, 0,
                        G_N_ELEMENTS(collective_cases));
    tcase_add_test(tests, a_nonblocking_collective_waits_in_its_wait);
    tcase_add_test(tests, collectives_match_by_number_after_a_gap);
    Suite *suite = suite_create("trace_matching");
    suite_add_tcase(suite, tests);
    return suite;
}
