/* Channels, and the sends that wait in them. */
#include "aggregator/trace/channel.h"

static guint hash_envelope(const void *key)
{
    const struct envelope *envelope = key;
    return GPOINTER_TO_UINT(envelope->comm) + envelope->source * 40503U + envelope->tag * 7919U;
}

static gboolean equal_envelopes(const void *a, const void *b)
{
    const struct envelope *left = a, *right = b;
    return left->comm == right->comm && left->source == right->source && left->tag == right->tag;
}

void messages_start(struct replay_rank *rank)
{
    rank->channels = g_hash_table_new(hash_envelope, equal_envelopes);
}

struct channel *channel_open(struct replay_rank *sender, struct replay_rank *receiver,
                             const struct envelope *envelope)
{
    struct channel *channel = g_hash_table_lookup(receiver->channels, envelope);
    if (channel == NULL) {
        channel = g_new(struct channel, 1);
        *channel = (struct channel){*envelope, sender, receiver, .held = NULL};
        g_hash_table_add(receiver->channels, channel);
    }
    return channel;
}

void channel_close_if_idle(struct channel *channel)
{
    if (channel->sends.length > 0 || channel->receives.length > 0 || channel->given_up > 0 ||
        channel->held != NULL)
        return;
    g_hash_table_remove(channel->receiver->channels, channel);
    g_free(channel);
}

bool channel_is_broken(const struct channel *channel)
{
    return channel->sender->had_gap || channel->receiver->had_gap;
}

void message_tell(struct replay *replay, const struct timeline_message *message)
{
    if (replay->visitor->message != NULL)
        replay->visitor->message(replay->visitor->context, message);
}

static void message_drop(struct message *message)
{
    if (--message->holders > 0)
        return;
    if (message->told.inferred)
        waiter_doubt(message->sender);
    waiter_note(message->sender, WAIT_LATE_RECEIVER, message->told.received.rank, message->posted);
    waiter_drop(message->sender);
    g_free(message);
}

void message_settle(struct replay *replay, struct message *message)
{
    message_tell(replay, &message->told);
    message_drop(message);
}

struct message *message_unqueue(struct replay *replay, struct message *message)
{
    g_queue_unlink(&message->channel->sends, &message->in_channel);
    g_queue_unlink(&replay->unreceived, &message->in_replay);
    message->channel = NULL;
    return message;
}

static void give_up_oldest_send(struct replay *replay)
{
    struct message *message = replay->unreceived.head->data;
    struct channel *channel = message->channel;
    channel->given_up_at = message->told.sent.time;
    channel->given_up +=
        channel->receiver->live_threads > 0 && channel->given_up_at >= channel->receiver->resumed;
    message_settle(replay, message_unqueue(replay, message));
    channel_close_if_idle(channel);
}

struct message *message_send(struct replay_thread *thread, const struct timeline_part *part)
{
    struct replay *replay = thread->replay;
    if (part->peer == PEER_NONE)
        return NULL;
    const struct timeline_message told = {
        .sent = replay_start_of_call(thread),
        .received.rank = part->peer,
        .comm = part->comm,
        .tag = part->tag,
        .bytes = part->bytes,
    };
    struct replay_rank *receiver = replay_rank(replay, part->peer);
    if (receiver == NULL || part->comm == NULL) {
        message_tell(replay, &told);
        return NULL;
    }
    if (replay->unreceived.length >= MOST_IN_FLIGHT)
        give_up_oldest_send(replay);
    const struct envelope envelope = {part->comm, told.sent.rank, part->tag};
    struct channel *channel = channel_open(thread->rank, receiver, &envelope);
    struct message *message = g_new(struct message, 1);
    *message = (struct message){
        told, 2, channel, {.data = message}, {.data = message}, NULL, INT64_MIN,
    };
    g_queue_push_tail_link(&channel->sends, &message->in_channel);
    g_queue_push_tail_link(&replay->unreceived, &message->in_replay);
    if (channel->held != NULL)
        replay_release(channel->held, told.sent.time);
    return message;
}

void message_send_ended(struct message *message, struct waiter *waiter)
{
    if (message == NULL)
        return;
    message->sender = waiter;
    message_drop(message);
}

int64_t channel_tolerance(const struct replay *replay, const struct channel *channel)
{
    if (!channel_is_broken(channel))
        return replay->plan->tolerance;
    uint32_t from = channel->sender->process->node, to = channel->receiver->process->node;
    if (from == to)
        return 0;
    struct node_clock *const *clocks = (struct node_clock *const *)replay->trace->clocks->pdata;
    return clocks[from]->aligned && clocks[to]->aligned ? replay->plan->loose_tolerance : -1;
}

void channel_set_aside_stale_sends(struct replay *replay, struct channel *channel)
{
    if (channel->given_up_at < channel->receiver->resumed)
        channel->given_up = 0;
    for (struct message *message; (message = g_queue_peek_head(&channel->sends)) != NULL &&
                                  message->told.sent.time < channel->receiver->resumed;)
        message_settle(replay, message_unqueue(replay, message));
}
