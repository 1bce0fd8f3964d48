/* Plays a run back in order of time, as MPI saw it, and tells what met what.
 *
 * A call is entered, and later left. It cannot be left before the messages that it received were
 * sent: if the clocks say otherwise, within `tolerance`, the thread is held until then. */
#ifndef MPIPROF_TRACE_REPLAY_H
#define MPIPROF_TRACE_REPLAY_H

#include "aggregator/trace/run.h"

/* One thing that a call did. What a stored call says of itself is a part here too. */
struct timeline_part {
    enum trace_kind kind;
    int32_t peer, tag;
    uint64_t bytes;
    const struct trace_comm *comm;
    uint64_t handle;
    uint64_t request;           /* unique in the run; 0 if it blocks, or its start is unknown */
    enum trace_kind started_as; /* of a request that ends here */
    int64_t started;            /* ... and when */
    int64_t
        sent; /* of a received message: INT64_MIN if it has no send, INT64_MAX if not known yet */
};

enum wait_kind {
    WAIT_LATE_SENDER,
    WAIT_LATE_RECEIVER,
    WAIT_AT_BARRIER,
    WAIT_AT_NXN,
    WAIT_LATE_BROADCAST,
    WAIT_EARLY_REDUCE,
    WAIT_EARLY_SCAN,
    WAIT_KINDS,
};

/* A stretch of a call in which `rank` could not go on, because `cause` was not there yet. */
struct timeline_wait {
    enum wait_kind kind;
    int32_t rank, cause;
    uint64_t event;
    int64_t start, end;
    const struct trace_call *call;
    const struct trace_stack *stack;
    bool inferred; /* a message of that call was, so the time and the cause may be wrong */
};

/* Something on one node that happened before something on another. */
struct precedence {
    uint32_t from_node, to_node;
    int64_t before, after;
    int64_t waited; /* how long the later call lasted, if it was waiting for just this; else 0 */
};

struct replay_plan {
    const struct trace_visitor *visitor; /* its `event` comes on entry, before any delay */
    void (*precedence)(void *context, const struct precedence *precedence);
    int64_t earliest;        /* a start before this is moved to it */
    int64_t until;           /* no call is entered after this */
    int64_t tolerance;       /* how long to wait for a send that must come */
    int64_t loose_tolerance; /* ... for one that a gap may have swallowed; -1: do not match it */
    bool delay;              /* move the end of a call that was held */
    const char *progress;    /* what to call the work */
};

int trace_replay(struct trace *trace, const struct replay_plan *plan, struct error *error);

#endif
