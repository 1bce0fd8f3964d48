#include "tests/unit/trace_fixture.h"

#include <check.h>
#include <glib/gstdio.h>
#include <math.h>

#include "common/log.h"
#include "tests/unit/frame_support.h"

#define TICKS_IN_A_NS 2.5
#define BOOT_NS 1e12
#define WALL_NS 1700000000000000000ULL
#define WORLD_KEY 64

struct trace_fixture *trace_fixture_create(int ranks, int ranks_on_a_node)
{
    struct trace_fixture *fixture = g_new0(struct trace_fixture, 1);
    fixture->folder = g_dir_make_tmp("trace-test.XXXXXX", NULL);
    g_autofree char *nodes = g_build_filename(fixture->folder, BUNDLE_FOLDER, NULL);
    ck_assert_int_eq(g_mkdir(nodes, 0700), 0);
    fixture->ranks = ranks;
    fixture->ranks_on_a_node = ranks_on_a_node;
    fixture->chunk_events = 500;
    for (int rank = 0; rank < ranks; rank++)
        fixture->events[rank] = g_array_new(FALSE, FALSE, sizeof(struct trace_event));
    fixture->read_events = g_array_new(FALSE, FALSE, sizeof(struct timeline_event));
    fixture->messages = g_array_new(FALSE, FALSE, sizeof(struct timeline_message));
    fixture->requests = g_array_new(FALSE, FALSE, sizeof(struct timeline_request));
    fixture->waits = g_array_new(FALSE, FALSE, sizeof(struct timeline_wait));
    log_set_level(LOG_LEVEL_ERROR);
    return fixture;
}

char *trace_fixture_path(const struct trace_fixture *fixture, int node)
{
    return g_strdup_printf("%s/" BUNDLE_FOLDER "/n%d" TRACE_SUFFIX, fixture->folder, node);
}

void trace_fixture_destroy(struct trace_fixture *fixture)
{
    trace_close(fixture->trace);
    for (int rank = 0; rank < fixture->ranks; rank++) {
        g_autofree char *path = trace_fixture_path(fixture, rank);
        g_unlink(path);
        g_array_unref(fixture->events[rank]);
    }
    g_autofree char *nodes = g_build_filename(fixture->folder, BUNDLE_FOLDER, NULL);
    g_rmdir(nodes);
    g_rmdir(fixture->folder);
    g_array_unref(fixture->read_events);
    g_array_unref(fixture->messages);
    g_array_unref(fixture->requests);
    g_array_unref(fixture->waits);
    g_free(fixture->folder);
    g_free(fixture);
}

static struct clock_anchor clock_at(const struct trace_fixture *fixture, int rank, int64_t time)
{
    const struct trace_fixture_clock *clock = &fixture->clocks[rank / fixture->ranks_on_a_node];
    double local =
        (double)time * (1 + clock->drift) + clock->wander * sin(2 * G_PI * (double)time / 1e9);
    return (struct clock_anchor){(uint64_t)((BOOT_NS + local) * TICKS_IN_A_NS),
                                 (uint64_t)(BOOT_NS + local),
                                 WALL_NS + (int64_t)(local + clock->offset)};
}

void trace_fixture_call(struct trace_fixture *fixture, int rank, const char *name, int64_t start,
                        int64_t end, struct trace_event fields)
{
    fields.start = clock_at(fixture, rank, start).ticks;
    fields.end = clock_at(fixture, rank, end).ticks;
    fields.kind = name != NULL ? TRACE_CALL : TRACE_GAP;
    if (name != NULL) {
        fields.call = call_id_of(name);
        const struct call_info *info = call_info(fields.call);
        g_assert(info != NULL);
        fields.comm = info->family != FAMILY_COMPLETION ? WORLD_KEY : 0;
        if (info->family == FAMILY_COLLECTIVE)
            fields.tag = fixture->collectives[rank]++;
    }
    g_array_append_val(fixture->events[rank], fields);
}

void trace_fixture_part(struct trace_fixture *fixture, int rank, struct trace_event fields)
{
    fields.comm = WORLD_KEY;
    g_array_append_val(fixture->events[rank], fields);
}

void trace_fixture_send(struct trace_fixture *fixture, int rank, int peer, int tag, uint64_t bytes,
                        int64_t start, int64_t end)
{
    trace_fixture_call(
        fixture, rank, "MPI_Send", start, end,
        (struct trace_event){
            .flags = TRACE_IS_SEND, .peer = peer, .tag = tag, .bytes = bytes, .count = start});
}

void trace_fixture_receive(struct trace_fixture *fixture, int rank, int peer, int tag,
                           uint64_t bytes, int64_t start, int64_t end)
{
    trace_fixture_call(
        fixture, rank, "MPI_Recv", start, end,
        (struct trace_event){
            .flags = TRACE_IS_RECEIVE, .peer = peer, .tag = tag, .bytes = bytes, .count = start});
}

static void define_call(void *writer, const struct trace_event *event)
{
    if (event->call != 0)
        bundle_write(writer, &trace_call_type,
                     &(struct trace_call_record){event->call, call_info(event->call)});
}

void trace_fixture_write_frame(struct trace_fixture *fixture, int rank, guint first, guint count,
                               bool last)
{
    const int node = rank / fixture->ranks_on_a_node;
    g_autofree char *host = g_strdup_printf("n%d", node);
    struct bundle_writer *writer = bundle_writer_create(host);
    const struct trace_process_record process = {
        .world_key = 1,
        .rank = rank,
        .size = fixture->ranks,
        .pid = 100 + rank,
        .clock = CLOCK_KIND_CYCLES,
        .executable = "/bin/app",
        .started = clock_at(fixture, rank, -1000000000),
        .written = clock_at(fixture, rank, 10000000000),
        .init_returned = clock_at(fixture, rank, 0).ticks,
    };
    bundle_write(writer, &trace_process_type, &process);
    bundle_write(writer, &trace_comm_type,
                 &(struct trace_comm_record){WORLD_KEY, 1, fixture->ranks, 0, rank, NULL, "world"});

    struct trace_encoder *encoder = trace_encoder_create(define_call, writer);
    trace_encoder_begin(encoder, trace_chunk_shift(1 / TICKS_IN_A_NS));
    trace_encoder_add(encoder, FIXTURE_AT(fixture, events[rank], trace_event, first), count);
    bundle_write(writer, &trace_chunk_type,
                 &(struct trace_chunk_record){0, first, last, *trace_encoder_finish(encoder)});

    g_autofree char *path = trace_fixture_path(fixture, node);
    ck_assert_int_eq(flush_to_path(writer, path), 0);
    trace_encoder_destroy(encoder);
    bundle_writer_destroy(writer);
}

void trace_fixture_write(struct trace_fixture *fixture)
{
    for (int rank = 0; rank < fixture->ranks; rank++) {
        const guint total = fixture->events[rank]->len;
        for (guint first = 0; first < total; first += fixture->chunk_events)
            trace_fixture_write_frame(fixture, rank, first,
                                      MIN(fixture->chunk_events, total - first), false);
        if (total > 0)
            trace_fixture_write_frame(fixture, rank, total, 0, true);
    }
}

static void keep_event(void *fixture, const struct timeline_event *event)
{
    g_array_append_vals(((struct trace_fixture *)fixture)->read_events, event, 1);
}

static void keep_message(void *fixture, const struct timeline_message *message)
{
    g_array_append_vals(((struct trace_fixture *)fixture)->messages, message, 1);
}

static void keep_request(void *fixture, const struct timeline_request *request)
{
    g_array_append_vals(((struct trace_fixture *)fixture)->requests, request, 1);
}

static void keep_wait(void *fixture, const struct timeline_wait *wait)
{
    g_array_append_vals(((struct trace_fixture *)fixture)->waits, wait, 1);
}

bool trace_fixture_read(struct trace_fixture *fixture, struct error *error)
{
    g_array_set_size(fixture->read_events, 0);
    g_array_set_size(fixture->messages, 0);
    g_array_set_size(fixture->requests, 0);
    g_array_set_size(fixture->waits, 0);
    trace_close(fixture->trace);
    fixture->trace = trace_open(fixture->folder, 0, error);
    const struct trace_visitor visitor = {
        fixture, keep_event, keep_message, keep_request, .wait = keep_wait, .quiet = true,
    };
    return fixture->trace != NULL &&
           trace_read(fixture->trace, &TRACE_SELECT_ALL, &visitor, error) == 0;
}

void trace_fixture_replay(struct trace_fixture *fixture)
{
    struct error error;
    trace_fixture_write(fixture);
    ck_assert_msg(trace_fixture_read(fixture, &error), "%s", error.text);
}
