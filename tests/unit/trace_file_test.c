/* The stored form of traces: whole, repeated, cut and altered. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "aggregator/output.h"
#include "tests/unit/trace_fixture.h"

Suite *trace_file_suite(void);

static void ignore_use(void *context G_GNUC_UNUSED, const struct trace_event *event G_GNUC_UNUSED)
{
}

/* Of any magnitude, or often the same as before. */
static uint64_t any_number(GRand *random, uint64_t before)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return g_rand_boolean(random) ? before : bits >> g_rand_int_range(random, 0, 64);
}

static struct trace_event *random_events(GRand *random, size_t count)
{
    struct trace_event *events = g_new0(struct trace_event, count), last = {0};
    for (size_t i = 0; i < count; i++)
        events[i] = last = (struct trace_event){
            any_number(random, last.end),     any_number(random, last.end),
            any_number(random, last.request), any_number(random, last.count),
            any_number(random, last.bytes),   any_number(random, last.site),
            any_number(random, last.comm),    any_number(random, last.datatype),
            any_number(random, last.peer),    any_number(random, last.tag),
            any_number(random, last.call),    g_rand_int_range(random, 0, TRACE_CANCEL_ASKED + 1),
            any_number(random, last.flags),
        };
    return events;
}

START_TEST(any_events_come_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    const size_t count = _i == 0 ? TRACE_CHUNK_EVENTS : g_rand_int_range(random, 1, 300);
    const uint32_t shift = _i % 6;
    struct trace_event *events = random_events(random, count);
    struct trace_encoder *encoder = trace_encoder_create(ignore_use, NULL);
    struct trace_decoder *decoder = trace_decoder_create();
    trace_encoder_begin(encoder, shift);
    trace_encoder_add(encoder, events, count / 2);
    trace_encoder_add(encoder, events + count / 2, count - count / 2);
    ck_assert(trace_decoder_load(decoder, trace_encoder_finish(encoder)));
    size_t same = 0;
    for (struct trace_event *event = events; event < events + count; event++) {
        event->start = trace_event_is_part(event) ? 0 : event->start >> shift << shift;
        event->end = trace_event_is_part(event) ? 0 : event->end >> shift << shift;
        same += memcmp(trace_decoder_next(decoder), event, sizeof *event) == 0;
    }
    ck_assert_uint_eq(same, count);
    ck_assert_ptr_null(trace_decoder_next(decoder));
    trace_decoder_destroy(decoder);
    trace_encoder_destroy(encoder);
    g_free(events);
}
END_TEST

START_TEST(times_keep_ten_nanoseconds)
{
    static const double gigahertz[] = {0.1, 1, 1.6, 2.6, 3.2, 5.7};
    double step = (1 << trace_chunk_shift(1 / gigahertz[_i])) / gigahertz[_i];
    ck_assert(step > 5 && step <= 10);
}
END_TEST

START_TEST(a_chunk_that_claims_too_much_is_refused)
{
    struct trace_decoder *decoder = trace_decoder_create();
    const struct trace_chunk bomb = {.events = 10, .column_sizes = {UINT32_MAX}};
    ck_assert(!trace_decoder_load(decoder, &bomb));
    ck_assert_ptr_null(trace_decoder_next(decoder));
    trace_decoder_destroy(decoder);
}
END_TEST

/* Each message has a size of its own, and each call its true start as its count. */
static struct trace_fixture *stream_of(int messages)
{
    struct trace_fixture *fixture = trace_fixture_create(2, 2);
    fixture->chunk_events = 50;
    for (int64_t i = 1; i <= messages; i++) {
        trace_fixture_send(fixture, 0, 1, 0, i, 1000 * i, 1000 * i + 100);
        trace_fixture_receive(fixture, 1, 0, 0, i, 1000 * i + 200, 1000 * i + 300);
    }
    return fixture;
}

static guint count_matches_and_check_them(const struct trace_fixture *fixture)
{
    guint matched = 0;
    for (guint i = 0; i < fixture->messages->len; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        if (message->sent.event == 0 || message->received.event == 0)
            continue;
        g_assert_cmpint(llabs(message->received.time - message->sent.time - 300), <, 20);
        matched++;
    }
    return matched;
}

START_TEST(events_that_were_stored_twice_come_once)
{
    g_autoptr(TraceFixture) fixture = stream_of(200);
    trace_fixture_write_frame(fixture, 0, 0, 20, false);
    trace_fixture_write_frame(fixture, 1, 70, 100, false);
    trace_fixture_write_frame(fixture, 1, 200, 0, true);
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->read_events->len, 400);
    ck_assert_uint_eq(count_matches_and_check_them(fixture), 200);
}
END_TEST

static bool shows_loss(const struct trace_fixture *fixture)
{
    const struct trace_summary *summary = trace_summary(fixture->trace);
    for (guint i = 0; i < fixture->read_events->len; i++) {
        if (FIXTURE_AT(fixture, read_events, timeline_event, i)->kind == TIMELINE_GAP)
            return true;
    }
    return summary->rank_count < 2 || !summary->ranks[0].complete || !summary->ranks[1].complete;
}

START_TEST(damage_loses_events_and_invents_none)
{
    g_autoptr(TraceFixture) fixture = stream_of(200);
    trace_fixture_write(fixture);
    g_autofree char *path = trace_fixture_path(fixture, 0), *bytes = NULL;
    gsize size;
    ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int trial = 0; trial < 200; trial++) {
        int at = g_rand_int_range(random, 0, (int)size), flip = 1 << trial / 2 % 8;
        bool cut = trial % 2;
        bytes[at] ^= flip;
        FILE *file = fopen(path, "we");
        fwrite(bytes, 1, cut ? (gsize)at : size, file);
        fclose(file);
        bytes[at] ^= flip;
        struct error error;
        if (!trace_fixture_read(fixture, &error)) {
            ck_assert(cut && strstr(error.text, "no events can be read") != NULL);
            continue;
        }
        guint matched = count_matches_and_check_them(fixture);
        ck_assert(matched == 200 || shows_loss(fixture));
        ck_assert(cut || matched >= 200 - 50 - 1);
    }
}
END_TEST

/* Sound frames may hold anything that a program scribbled into its ring. */
START_TEST(nonsense_events_are_survived)
{
    static const char *const calls[] = {"MPI_Send",  "MPI_Irecv",    "MPI_Waitall", "MPI_Probe",
                                        "MPI_Bcast", "MPI_Ibarrier", "MPI_Scan",    NULL};
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(TraceFixture) fixture = trace_fixture_create(4, 1 + _i % 4);
    guint added = 0;
    for (int64_t i = 0; i < 4000; i++) {
        int rank = g_rand_int_range(random, 0, 4);
        const struct trace_event fields = {
            .request = g_rand_int_range(random, 0, 4),
            .bytes = g_rand_int_range(random, 0, 2),
            .peer = g_rand_int_range(random, -4, 5),
            .tag = g_rand_int_range(random, -1, 2),
            .kind = g_rand_int_range(random, TRACE_SENT, TRACE_CANCEL_ASKED + 2),
            .flags = g_rand_int_range(random, 0, 8),
        };
        const char *name = calls[g_rand_int_range(random, 0, i % 50 == 0 && _i % 2 ? 8 : 7)];
        if (fixture->events[rank]->len > 0 && g_rand_boolean(random)) {
            trace_fixture_part(fixture, rank, fields);
            continue;
        }
        trace_fixture_call(fixture, rank, name, 100 * i + g_rand_int_range(random, 0, 2000),
                           100 * i + g_rand_int_range(random, 0, 2000), fields);
        added++;
    }
    trace_fixture_replay(fixture);
    ck_assert_uint_eq(fixture->read_events->len, added);
    for (guint i = 0; i < fixture->messages->len; i++) {
        const struct timeline_message *message = FIXTURE_AT(fixture, messages, timeline_message, i);
        g_assert(message->sent.event == 0 || message->received.event == 0 ||
                 message->sent.time <= message->received.time);
    }
}
END_TEST

START_TEST(an_interrupted_output_leaves_nothing_behind)
{
    g_autofree char *folder = g_dir_make_tmp("trace-test.XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "timeline.db", NULL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGTERM, SIG_DFL);
        if (output_begin(path, false, NULL) != NULL)
            raise(SIGTERM);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    ck_assert_int_eq(rmdir(folder), 0);
}
END_TEST

static void count_match(void *count, const struct timeline_message *message)
{
    *(int *)count += message->sent.event != 0 && message->received.event != 0;
}

START_TEST(the_sample_of_version_1_opens)
{
    struct error error;
    g_autofree char *folder = g_build_filename(getenv("SOURCE_DIR"), "tests/samples/trace-1", NULL);
    struct trace *trace = trace_open(folder, 0, &error);
    ck_assert_msg(trace != NULL, "%s", error.text);
    int matches = 0;
    const struct trace_visitor visitor = {&matches, .message = count_match};
    ck_assert_int_eq(trace_read(trace, &TRACE_SELECT_ALL, &visitor, &error), 0);
    ck_assert_uint_eq(trace_summary(trace)->events, 93);
    ck_assert_int_eq(matches, 24);
    trace_close(trace);
}
END_TEST

Suite *trace_file_suite(void)
{
    TCase *tests = tcase_create("trace_file");
    tcase_add_loop_test(tests, any_events_come_back, 0, 12);
    tcase_add_loop_test(tests, times_keep_ten_nanoseconds, 0, 6);
    tcase_add_test(tests, a_chunk_that_claims_too_much_is_refused);
    tcase_add_test(tests, events_that_were_stored_twice_come_once);
    tcase_add_test(tests, damage_loses_events_and_invents_none);
    tcase_add_loop_test(tests, nonsense_events_are_survived, 0, 16);
    tcase_add_test(tests, an_interrupted_output_leaves_nothing_behind);
    tcase_add_test(tests, the_sample_of_version_1_opens);
    Suite *suite = suite_create("trace_file");
    suite_add_tcase(suite, tests);
    return suite;
}
