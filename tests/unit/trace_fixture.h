/* Writes trace files for made-up runs, through the real encoder and writer. Times given here are
 * true nanoseconds; each node records them by a clock of its own. */
#ifndef MPIPROF_TRACE_FIXTURE_H
#define MPIPROF_TRACE_FIXTURE_H

#include <glib.h>

#include "aggregator/trace/replay.h"

#define FIXTURE_MOST_RANKS 16

struct trace_fixture_clock {
    double offset; /* of its wall clock, in nanoseconds */
    double drift;
    double wander; /* how far it sways around that line, once a second */
};

struct trace_fixture {
    char *folder;
    int ranks, ranks_on_a_node;
    struct trace_fixture_clock clocks[FIXTURE_MOST_RANKS]; /* by node */
    GArray *events[FIXTURE_MOST_RANKS];
    int collectives[FIXTURE_MOST_RANKS];
    guint chunk_events;

    /* What trace_fixture_read() found. */
    struct trace *trace;
    GArray *read_events, *messages, *requests, *waits;
};

struct trace_fixture *trace_fixture_create(int ranks, int ranks_on_a_node);
void trace_fixture_destroy(struct trace_fixture *fixture);
typedef struct trace_fixture TraceFixture;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceFixture, trace_fixture_destroy)

/* A call on MPI_COMM_WORLD; a collective gets its number. With a NULL name, `fields` is a gap. */
void trace_fixture_call(struct trace_fixture *fixture, int rank, const char *name, int64_t start,
                        int64_t end, struct trace_event fields);
void trace_fixture_part(struct trace_fixture *fixture, int rank, struct trace_event fields);

void trace_fixture_send(struct trace_fixture *fixture, int rank, int peer, int tag, uint64_t bytes,
                        int64_t start, int64_t end);
void trace_fixture_receive(struct trace_fixture *fixture, int rank, int peer, int tag,
                           uint64_t bytes, int64_t start, int64_t end);

/* Appends one frame with `count` of a rank's events to its node's file. */
void trace_fixture_write_frame(struct trace_fixture *fixture, int rank, guint first, guint count,
                               bool last);

/* Writes all ranks that have events. */
void trace_fixture_write(struct trace_fixture *fixture);

/* Free it with g_free(). */
char *trace_fixture_path(const struct trace_fixture *fixture, int node);

/* Reads the folder. Returns false, with the reason, if the trace cannot be opened. */
bool trace_fixture_read(struct trace_fixture *fixture, struct error *error);

/* Both, and fails the test if they fail. */
void trace_fixture_replay(struct trace_fixture *fixture);

#define FIXTURE_AT(fixture, array, type, i) (&g_array_index((fixture)->array, struct type, (i)))

#endif
