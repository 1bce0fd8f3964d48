/* Matches sends to receives. Between two ranks, with one communicator and tag, the nth message
 * goes to the nth receive that was posted. Those that share all four form a channel.
 *
 * A gap breaks the count. Sends from before a receiver's gap ended are then set aside, so a receive
 * can only take too new a message, and only of its own size; each one that finds the channel empty
 * brings the count one nearer. Nothing shows when it is right again, so all later matches, and the
 * waits that rest on them, are marked as inferred. */
#ifndef MPIPROF_TRACE_CHANNEL_H
#define MPIPROF_TRACE_CHANNEL_H

#include "aggregator/trace/matching.h"

struct envelope {
    const struct trace_comm *comm;
    int32_t source, tag;
};

struct channel {
    struct envelope envelope;
    struct replay_rank *sender, *receiver;
    GQueue sends;
    GQueue receives;     /* without a message yet, in the order of their posting */
    uint64_t given_up;   /* sends that came before `sends` */
    int64_t given_up_at; /* when the last of those was sent */
    struct replay_thread *held;
};

struct message {
    struct timeline_message told;
    unsigned holders; /* the send, and the channel or the receive */
    struct channel *channel;
    GList in_channel, in_replay;
    struct waiter *sender;
    int64_t posted; /* INT64_MIN if unknown */
};

/* Makes it if it is new. */
struct channel *channel_open(struct replay_rank *sender, struct replay_rank *receiver,
                             const struct envelope *envelope);

/* Frees it, unless something waits in it. */
void channel_close_if_idle(struct channel *channel);

/* Whether one of its ends has had a gap. */
bool channel_is_broken(const struct channel *channel);

/* How long to wait for a send on this channel; -1 if none can be trusted. */
int64_t channel_tolerance(const struct replay *replay, const struct channel *channel);

/* Settles, as unreceived, the sends from before the receiver's gap ended. */
void channel_set_aside_stale_sends(struct replay *replay, struct channel *channel);

void message_tell(struct replay *replay, const struct timeline_message *message);

/* Takes it out of its channel, and returns it. */
struct message *message_unqueue(struct replay *replay, struct message *message);

/* Tells of it, and drops the channel's or the receive's hold. */
void message_settle(struct replay *replay, struct message *message);

#endif
