/* Reads a job's trace: events on one clock, with messages matched and requests linked.
 *
 * Reading streams. Memory grows with ranks, call sites and transfers in flight, not with events.
 * Times are nanoseconds since the run began (the start of the first MPI_Init, or its end if the
 * trace has a later window). Ranks are world ranks. All strings and definitions belong to
 * the trace, live as long as it does, and may hold any bytes: escape them. */
#ifndef MPIPROF_TRACE_H
#define MPIPROF_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "common/rank_file.h"

/* Definitions are numbered densely within a run by `index`, from 0. */
struct trace_call {
    uint32_t index;
    struct call_info info;
};

struct trace_frame {
    const char *function; /* module+offset if it has no name */
    const char *file;     /* NULL if unknown */
    int line;
};

/* A call site, with its callers if the run had `backtrace`. Equal on all ranks that share it. */
struct trace_stack {
    uint32_t index;
    size_t depth;               /* at least 1 */
    struct trace_frame *frames; /* innermost first, inlined functions included */
};

struct trace_comm {
    uint32_t index;
    uint64_t id;
    const char *name; /* never empty */
    int32_t size;
    bool inter;
    uint32_t traced_members;
};

struct trace_datatype {
    uint32_t index;
    const char *name; /* "derived" if it has none */
    uint64_t size;
};

struct trace_rank {
    int32_t rank;
    const char *host;
    const char *executable;
    uint32_t threads;
    bool complete; /* false if its trace stops short of the process's end */
};

enum timeline_kind {
    TIMELINE_CALL,
    TIMELINE_POLLS,      /* `count` failed polls in a row */
    TIMELINE_UNFINISHED, /* the call that the rank died in; `end` is when it was last seen */
    TIMELINE_GAP,        /* `count` calls were not recorded (0: not counted) */
};

struct timeline_event {
    uint64_t id; /* from 1, in order of start over the whole run, whatever the selection */
    int64_t start, end;
    int32_t rank;
    uint32_t thread; /* from 0 */
    enum timeline_kind kind;
    const struct trace_call *call;         /* never NULL: a gap's is named "gap" */
    const struct trace_stack *stack;       /* NULL if unknown */
    const struct trace_comm *comm;         /* NULL if none */
    const struct trace_datatype *datatype; /* NULL if none */
    int32_t peer;                          /* or a PEER_ constant; a collective's root */
    int32_t tag;                           /* or TAG_ANY; only if has_tag */
    bool has_tag;
    uint64_t count, bytes;
    uint64_t completes; /* the event that started the first request that this one ends, or 0 */
};

/* One end of a message or a request: the call that it happened in. */
struct timeline_end {
    uint64_t event; /* 0 if that end is not in the trace; then only `rank` is set */
    int64_t time;
    int32_t rank;
    uint32_t thread;
};

struct timeline_message {
    struct timeline_end sent;     /* the start of the sending call */
    struct timeline_end received; /* the end of the call that completed the receive */
    const struct trace_comm *comm;
    int32_t tag;
    uint64_t bytes;
    bool inferred;        /* the count was lost before it, so the ends may be of two messages */
    int64_t awaited_from; /* the start of the call that completed the receive */
};

enum request_outcome {
    REQUEST_COMPLETED,
    REQUEST_CANCELLED,
    REQUEST_OPEN, /* its end is not in the trace */
};

struct timeline_request {
    struct timeline_end started; /* the start of the non-blocking call */
    struct timeline_end ended;   /* the end of the Wait or Test */
    uint64_t cancel_event;       /* the MPI_Cancel that named it, or 0 */
    enum request_outcome outcome;
};

/* Events that overlap the time window, on the given ranks; messages and requests with at least
 * one end there, or that pass over the window. Start from TRACE_SELECT_ALL. */
struct trace_selection {
    int64_t from, to;
    const int32_t *ranks; /* pairs of first and last rank; NULL for all */
    size_t rank_ranges;
};
#define TRACE_SELECT_ALL ((struct trace_selection){.from = 0, .to = INT64_MAX})

struct timeline_part;
struct timeline_wait;

/* Any callback may be NULL. What it is given is valid only during the call. Events come in order
 * of id. A message or request comes once it is settled, before or after its events. */
struct trace_visitor {
    void *context;
    void (*event)(void *context, const struct timeline_event *event);
    void (*message)(void *context, const struct timeline_message *message);
    void (*request)(void *context, const struct timeline_request *request);
    /* For the analysis and the exports: see replay.h. */
    void (*call)(void *context, const struct timeline_event *event,
                 const struct timeline_part *parts, size_t part_count);
    void (*wait)(void *context, const struct timeline_wait *wait);
    const bool *stop; /* reading ends early once this is true */
    bool quiet;       /* show no progress: the output itself goes to the terminal */
};

struct trace_summary {
    size_t run;      /* the one that was opened: its number in the report */
    size_t runs;     /* traced runs in the job */
    int32_t size;    /* of the world */
    uint64_t events; /* before selection */
    size_t holes;    /* places where stored events are missing */
    int64_t from, to;
    size_t rank_count;
    const struct trace_rank *ranks; /* the traced ones, ascending */
    size_t untraced_ranks;          /* sampled ones of which the files hold nothing */
    size_t nodes;
    size_t unaligned_nodes; /* placed by their wall clocks alone */
    int64_t uncertainty;    /* of the other nodes' clocks against the first */
};

struct trace;

/* Opens the run with that number in the report, or for 0 the first that was traced, and aligns its
 * clocks. Fails, with advice, if it has no trace. Damage is logged and becomes gaps. */
struct trace *trace_open(const char *results_folder, size_t number, struct error *error);
void trace_close(struct trace *trace);

const struct trace_summary *trace_summary(const struct trace *trace);

/* Whether events may be missing that no gap counts: of damaged files, or of ranks without an end.
 */
bool trace_is_partial(const struct trace *trace);

/* May be called again. Shows progress if stderr is a terminal. */
int trace_read(struct trace *trace, const struct trace_selection *selection,
               const struct trace_visitor *visitor, struct error *error);

#endif
