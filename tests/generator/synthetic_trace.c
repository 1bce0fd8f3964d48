#include "tests/generator/synthetic_trace.h"

#include <glib.h>
#include <unistd.h>

#include "common/trace_records.h"
#include "policies/draw.h"

#define WORLD_KEY 64
#define MESSAGE_BYTES 4096
#define HALO_TAG 1
#define GATHER_TAG 2
#define CALL_NS 100
#define LATENCY_NS 2000
#define PHASE_NS 100000

/* One rank's events. Its clock counts nanoseconds. */
struct script {
    const struct bundle_rank *rank;
    GArray *events;
    uint64_t now;
};

static void call_until(struct script *script, const char *name, uint64_t end,
                       struct trace_event event)
{
    event.call = call_id_of(name);
    event.start = script->now;
    event.end = script->now = MAX(end, script->now + CALL_NS);
    g_array_append_val(script->events, event);
}

static struct trace_event message(uint8_t flags, int32_t peer, int32_t tag, uint64_t request)
{
    return (struct trace_event){.flags = flags,
                                .peer = peer,
                                .tag = tag,
                                .request = request,
                                .bytes = MESSAGE_BYTES,
                                .comm = WORLD_KEY};
}

static void add_part(struct script *script, enum trace_kind kind, struct trace_event part)
{
    part.kind = (uint8_t)kind;
    g_array_append_val(script->events, part);
}

static void exchange_halos(struct script *script, uint64_t end)
{
    const int32_t size = script->rank->size, rank = script->rank->rank;
    const int32_t peers[] = {(rank + size - 1) % size, (rank + 1) % size};
    for (int i = 0; i < 2; i++) {
        call_until(script, "MPI_Irecv", 0, message(TRACE_IS_POST, peers[i], HALO_TAG, 1 + i));
        call_until(script, "MPI_Isend", 0, message(TRACE_IS_SEND, peers[i], HALO_TAG, 3 + i));
    }
    call_until(script, "MPI_Waitall", end, (struct trace_event){.peer = PEER_NONE, .count = 4});
    for (int i = 0; i < 2; i++) {
        add_part(script, TRACE_RECEIVED, message(0, peers[i], HALO_TAG, 1 + i));
        add_part(script, TRACE_COMPLETED, (struct trace_event){.request = 3 + i});
    }
}

/* All send at once, and rank 0 takes the messages one by one. */
static void gather(struct script *script)
{
    if (script->rank->rank != 0) {
        call_until(script, "MPI_Send", 0, message(TRACE_IS_SEND, 0, GATHER_TAG, 0));
        return;
    }
    uint64_t arrival = script->now + LATENCY_NS;
    for (int32_t peer = script->rank->size - 1; peer > 0; peer--)
        call_until(script, "MPI_Recv", arrival, message(TRACE_IS_RECEIVE, peer, GATHER_TAG, 0));
}

static void play_round(struct script *script, uint32_t round)
{
    const uint64_t length = 3 * PHASE_NS + (uint64_t)script->rank->size * CALL_NS;
    const uint64_t start = script->rank->init_returned_at + round * length;
    script->now = start + draw_hash(round, script->rank->rank) % (PHASE_NS - 2 * LATENCY_NS);
    exchange_halos(script, start + PHASE_NS);
    call_until(
        script, "MPI_Allreduce", start + PHASE_NS + LATENCY_NS,
        (struct trace_event){
            .peer = PEER_NONE, .tag = (int32_t)round, .bytes = sizeof(double), .comm = WORLD_KEY});
    gather(script);
}

static struct clock_anchor anchor_at(const struct bundle_rank *rank, uint64_t time)
{
    return (struct clock_anchor){time, time, rank->started_realtime_ns + time - rank->started_at};
}

static void define_call(void *writer, const struct trace_event *event)
{
    if (event->call != 0)
        bundle_write(writer, &trace_call_type,
                     &(struct trace_call_record){event->call, call_info(event->call)});
}

static void write_chunk(const struct script *script, struct bundle_writer *writer, guint first)
{
    const struct bundle_rank *rank = script->rank;
    const guint count = MIN(TRACE_CHUNK_EVENTS, script->events->len - first);
    bundle_write(writer, &trace_process_type,
                 &(struct trace_process_record){
                     rank->world_key, rank->rank, rank->size, rank->pid, CLOCK_KIND_CYCLES,
                     rank->executable, anchor_at(rank, rank->started_at),
                     anchor_at(rank, rank->ended_at), .init_returned = rank->init_returned_at});
    bundle_write(
        writer, &trace_comm_type,
        &(struct trace_comm_record){WORLD_KEY, 1, rank->size, 0, rank->rank, NULL, "world"});
    struct trace_encoder *encoder = trace_encoder_create(define_call, writer);
    trace_encoder_begin(encoder, trace_chunk_shift(1));
    trace_encoder_add(encoder, &g_array_index(script->events, struct trace_event, first), count);
    bundle_write(writer, &trace_chunk_type,
                 &(struct trace_chunk_record){0, first, first + count == script->events->len,
                                              *trace_encoder_finish(encoder)});
    trace_encoder_destroy(encoder);
}

int synthetic_trace_write(const char *folder, const char *node, const struct bundle_rank *rank,
                          uint32_t rounds, struct error *error)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct trace_event));
    struct script script = {.rank = rank, .events = events};
    for (uint32_t round = 0; round < rounds; round++)
        play_round(&script, round);

    g_autofree char *path = g_strconcat(folder, "/", node, TRACE_SUFFIX, NULL);
    int fd = bundle_file_open(path, error), status = 0;
    if (fd < 0)
        return -1;
    struct bundle_writer *writer = bundle_writer_create(node);
    for (guint first = 0; status == 0 && first < events->len; first += TRACE_CHUNK_EVENTS) {
        write_chunk(&script, writer, first);
        status = bundle_writer_flush(writer, fd, error);
    }
    bundle_writer_destroy(writer);
    bundle_file_seal(fd);
    close(fd);
    return status;
}
