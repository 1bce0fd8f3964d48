/* What the parts of a replay share: replay.c orders the calls, requests.c links starts to ends,
 * messages.c, receives.c and collectives.c find the partners, and waiter.c says who waited for
 * whom. */
#ifndef MPIPROF_TRACE_MATCHING_H
#define MPIPROF_TRACE_MATCHING_H

#include "aggregator/trace/cursor.h"
#include "aggregator/trace/replay.h"

/* Of open requests, of unreceived messages and of unfinished collectives, each. The oldest are
 * then given up, so a program that never ends them cannot make memory grow. */
#define MOST_IN_FLIGHT 131072

/* A transfer of at most this many bytes takes no time worth naming. */
#define SMALL_TRANSFER_BYTES 4096

struct replay {
    struct trace *trace;
    const struct replay_plan *plan;
    const struct trace_visitor *visitor;
    struct replay_rank *ranks; /* as trace->processes */
    GPtrArray *heap;           /* threads, by their next step */
    uint64_t last_event, last_request, last_post;
    GQueue open_requests, unreceived, open_collectives; /* oldest first */
    GHashTable *collectives;
    size_t collective_members;
};

struct replay_rank {
    struct traced_process *process;
    uint32_t live_threads;
    bool had_gap;
    bool lost_count;      /* a receive's place in the order was lost without a gap */
    int64_t resumed;      /* when it was first seen after its last gap */
    GHashTable *requests; /* from a handle to the oldest open request with it */
    GHashTable *channels; /* of messages to this rank */
    GQueue uncertain;     /* open receives of which it is not known what they take */
    GQueue deferred;      /* ended receives whose message depends on those */
    bool retry_deferred;
};

struct replay_thread {
    struct replay *replay;
    struct replay_rank *rank;
    struct cursor cursor;

    struct timeline_event event; /* the current call */
    const struct membership *membership;
    uint32_t collective_number;
    GArray *parts;
    struct waiter *waiter; /* made on demand */
    struct waiter *probe;  /* an MPI_Probe, which waited in place of the next receive */
    GQueue arrived;        /* the receives that this call ends */
    GQueue ended;          /* the requests that it ends */

    bool inside, after_gap;
    struct channel *held_by;
    bool out_of_patience; /* its next step is the deadline of a hold */
    int64_t next_step;
    guint heap_position;
};

static inline struct replay_rank *replay_rank(const struct replay *replay, int32_t rank)
{
    const struct traced_process *process = trace_process(replay->trace, rank);
    return process == NULL ? NULL : &replay->ranks[process - replay->trace->processes];
}

static inline struct timeline_end replay_start_of_call(const struct replay_thread *thread)
{
    const struct timeline_event *event = &thread->event;
    return (struct timeline_end){event->id, event->start, event->rank, event->thread};
}

/* replay.c: lets a held thread try again at `time`. */
void replay_release(struct replay_thread *thread, int64_t time);

/* waiter.c: a call that may have waited. Its waits are reported when the last holder lets go. */
struct waiter {
    struct replay *replay;
    unsigned holders;
    struct timeline_end end; /* its time moves until the call is left */
    /* For data, and then for receivers. The time of both counts once, for the first. */
    struct timeline_wait for_data, for_receiver;
};

/* The current call's, with one more holder. */
struct waiter *waiter_hold(struct replay_thread *thread);
void waiter_drop(struct waiter *waiter);
/* `cause` turned up at `time`. Both accept NULL. */
void waiter_note(struct waiter *waiter, enum wait_kind kind, int32_t cause, int64_t time);
/* One of its messages is inferred. Accepts NULL. */
void waiter_doubt(struct waiter *waiter);

/* requests.c */
void requests_enter(struct replay_thread *thread);
void requests_leave(struct replay_thread *thread);
void requests_give_up(struct replay *replay, struct replay_rank *rank);

/* messages.c. Sending gives NULL, and posting too, if no data will move. */
struct message *message_send(struct replay_thread *thread, const struct timeline_part *part);
/* Lets go of a send; `waiter`, which may be NULL, is the call that ended it, and is taken over. */
void message_send_ended(struct message *message, struct waiter *waiter);

void messages_start(struct replay_rank *rank);

/* receives.c */
struct receive *receive_post(struct replay_thread *thread, const struct timeline_part *part);
void receive_doubt(struct receive *receive);
/* `receive` is NULL if its posting is not known. */
void receive_arrive(struct replay_thread *thread, struct receive *receive,
                    struct timeline_part *part);
/* It ended without word of a message. With `takes_one`, it still takes its place in the order. */
void receive_abandon(struct replay *replay, struct receive *receive, bool takes_one);

/* Finds the messages of the receives that the current call ends. Returns 0, or how long to wait
 * for one that has not been sent yet. With `give_up` it returns 0. */
int64_t messages_find(struct replay_thread *thread, bool give_up);
void messages_leave(struct replay_thread *thread);
void messages_finish(struct replay *replay, struct replay_rank *rank);

/* collectives.c: one member's part in a collective. */
struct collective_entry {
    const struct trace_call *call; /* NULL if the call is no collective */
    const struct membership *membership;
    uint32_t number;
    int32_t root;
    uint64_t bytes;
    int64_t entered;
};

struct collective_entry collective_entry_of(const struct replay_thread *thread);
/* The current call, which is being left, ended that entry. */
void collective_leave(struct replay_thread *thread, const struct collective_entry *entry);
void collectives_start(struct replay *replay);
void collectives_finish(struct replay *replay);

#endif
