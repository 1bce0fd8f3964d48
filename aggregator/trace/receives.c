/* Gives each receive its message, in the order of their posting: see channel.h. */
#include "aggregator/trace/channel.h"

/* Receives that one rank may have waiting behind an open wildcard. */
#define MOST_DEFERRED 1024

enum receive_state {
    RECEIVE_OPEN,
    RECEIVE_ARRIVED,
    RECEIVE_ABANDONED,
};

struct receive {
    struct envelope envelope;
    struct replay_rank *rank;
    enum receive_state state;
    bool alone; /* the call that ended it waited for nothing else */
    uint64_t order, bytes;
    int64_t posted;
    struct channel *channel; /* NULL unless it is in a channel's queue */
    GQueue *queue;           /* uncertain, arrived, deferred or NULL */
    GList in_channel, in_queue;
    struct message *message;
    struct waiter *waiter, *probe;
    struct timeline_part *part; /* that ended it; gone once it is deferred */
};

static void receive_move(struct receive *receive, GQueue *queue)
{
    if (receive->queue != NULL)
        g_queue_unlink(receive->queue, &receive->in_queue);
    receive->rank->retry_deferred |= receive->queue == &receive->rank->uncertain;
    receive->queue = queue;
    if (queue != NULL)
        g_queue_push_tail_link(queue, &receive->in_queue);
}

/* It searches from the end, where a receive most often belongs. */
static void insert_by_order(GQueue *receives, GList *link)
{
    const struct receive *receive = link->data;
    guint position = receives->length;
    for (GList *before = receives->tail;
         before != NULL && ((struct receive *)before->data)->order > receive->order;
         before = before->prev)
        position--;
    g_queue_push_nth_link(receives, (int)position, link);
}

static void receive_join_channel(struct replay *replay, struct receive *receive)
{
    struct replay_rank *sender = replay_rank(replay, receive->envelope.source);
    if (sender == NULL || receive->envelope.comm == NULL)
        return;
    receive->channel = channel_open(sender, receive->rank, &receive->envelope);
    insert_by_order(&receive->channel->receives, &receive->in_channel);
}

static void receive_leave_channel(struct receive *receive)
{
    struct channel *channel = g_steal_pointer(&receive->channel);
    if (channel == NULL)
        return;
    g_queue_unlink(&channel->receives, &receive->in_channel);
    channel_close_if_idle(channel);
}

static struct receive *receive_create(struct replay_rank *rank, const struct timeline_part *part)
{
    struct receive *receive = g_new(struct receive, 1);
    *receive = (struct receive){
        .envelope = {part->comm, part->peer, part->tag},
        .rank = rank,
        .posted = INT64_MIN,
        .in_channel.data = receive,
        .in_queue.data = receive,
    };
    return receive;
}

static void receive_free(struct replay *replay, struct receive *receive)
{
    receive_move(receive, NULL);
    receive_leave_channel(receive);
    if (receive->message != NULL)
        message_settle(replay, receive->message);
    waiter_drop(receive->waiter);
    waiter_drop(receive->probe);
    g_free(receive);
}

struct receive *receive_post(struct replay_thread *thread, const struct timeline_part *part)
{
    if (part->peer == PEER_NONE)
        return NULL;
    struct receive *receive = receive_create(thread->rank, part);
    receive->order = ++thread->replay->last_post;
    receive->posted = thread->event.start;
    receive->probe = g_steal_pointer(&thread->probe);
    if (part->peer == PEER_ANY || part->tag == TAG_ANY)
        receive_move(receive, &thread->rank->uncertain);
    else
        receive_join_channel(thread->replay, receive);
    return receive;
}

void receive_doubt(struct receive *receive)
{
    if (receive == NULL || receive->channel == NULL)
        return;
    receive_leave_channel(receive);
    receive_move(receive, &receive->rank->uncertain);
    insert_by_order(receive->queue, g_queue_pop_tail_link(receive->queue));
}

void receive_abandon(struct replay *replay, struct receive *receive, bool takes_one)
{
    if (receive != NULL && takes_one && receive->channel != NULL)
        receive->state = RECEIVE_ABANDONED;
    else if (receive != NULL)
        receive_free(replay, receive);
}

void receive_arrive(struct replay_thread *thread, struct receive *receive,
                    struct timeline_part *part)
{
    if (part->peer == PEER_NONE) {
        receive_abandon(thread->replay, receive, false);
        return;
    }
    bool needs_channel = receive == NULL || receive->queue != NULL;
    if (receive == NULL)
        receive = receive_create(thread->rank, part);
    receive->state = RECEIVE_ARRIVED;
    receive->part = part;
    part->sent = INT64_MAX;
    receive->bytes = part->bytes;
    receive->alone = thread->parts->len == 1;
    receive->waiter = waiter_hold(thread);
    receive_move(receive, &thread->arrived);
    if (needs_channel) {
        receive->envelope.source = part->peer;
        receive->envelope.tag = part->tag;
        receive_join_channel(thread->replay, receive);
    }
}

/* Whether a receive that was posted earlier, and is still open, may have taken from its channel. */
static bool receive_must_wait(const struct receive *receive)
{
    const struct envelope *own = &receive->envelope;
    for (const GList *item = receive->rank->uncertain.head; item != NULL; item = item->next) {
        const struct receive *other = item->data;
        if (other->order > receive->order)
            break;
        if (other->envelope.comm == own->comm &&
            (other->envelope.source == PEER_ANY || other->envelope.source == own->source) &&
            (other->envelope.tag == TAG_ANY || other->envelope.tag == own->tag))
            return true;
    }
    return false;
}

/* Gives the channel's first receive its message, or none. The channel may be gone afterwards. */
static void serve_first_receive(struct replay *replay, struct channel *channel)
{
    struct receive *receive = channel->receives.head->data;
    struct message *message = g_queue_peek_head(&channel->sends);
    bool broken = channel_is_broken(channel);
    if (channel->given_up > 0) {
        channel->given_up--;
    } else if (message != NULL && channel_tolerance(replay, channel) >= 0 &&
               !(broken && receive->state == RECEIVE_ARRIVED &&
                 receive->bytes != message->told.bytes)) {
        receive->message = message_unqueue(replay, message);
        message->told.inferred = broken || channel->receiver->lost_count;
    } else if (!broken && channel->sender->live_threads > 0) {
        /* Its send was not recorded, or is yet to come and will go to the next receive. */
        channel->receiver->lost_count = true;
    }
    if (receive->state == RECEIVE_ABANDONED)
        receive_free(replay, receive);
    else
        receive_leave_channel(receive);
}

/* Serves the channel up to this receive. Returns 0, or how long to wait for the next send. */
static int64_t receive_find(struct replay *replay, struct receive *receive, bool give_up)
{
    for (struct channel *channel; (channel = receive->channel) != NULL;) {
        channel_set_aside_stale_sends(replay, channel);
        if (!give_up && channel->sends.length == 0 && channel->given_up == 0 &&
            channel->sender->live_threads > 0 && channel_tolerance(replay, channel) > 0)
            return channel_tolerance(replay, channel);
        serve_first_receive(replay, channel);
    }
    return 0;
}

static void stop_holding(struct replay_thread *thread)
{
    struct channel *channel = g_steal_pointer(&thread->held_by);
    if (channel != NULL) {
        channel->held = NULL;
        channel_close_if_idle(channel);
    }
}

int64_t messages_find(struct replay_thread *thread, bool give_up)
{
    struct replay *replay = thread->replay;
    stop_holding(thread);
    for (GList *item = thread->arrived.head; item != NULL; item = item->next) {
        struct receive *receive = item->data;
        if (receive->channel != NULL && receive_must_wait(receive))
            continue;
        /* A channel holds one thread. A second one takes what there is. */
        bool can_hold = !give_up && receive->channel != NULL && receive->channel->held == NULL;
        int64_t patience = receive_find(replay, receive, !can_hold);
        if (patience > 0 && receive->channel != NULL) {
            thread->held_by = receive->channel;
            receive->channel->held = thread;
            return patience;
        }
        if (receive->message != NULL && replay->plan->delay)
            thread->event.end = MAX(thread->event.end, receive->message->told.sent.time);
    }
    return 0;
}

static void note_precedence(struct replay *replay, const struct receive *receive)
{
    const struct timeline_message *told = &receive->message->told;
    const struct waiter *waiter = receive->waiter;
    const struct precedence precedence = {
        .from_node = trace_process(replay->trace, told->sent.rank)->node,
        .to_node = receive->rank->process->node,
        .before = told->sent.time,
        .after = waiter->end.time,
        .waited = receive->alone && told->bytes <= SMALL_TRANSFER_BYTES
                      ? waiter->end.time - waiter->for_data.start
                      : 0,
    };
    replay->plan->precedence(replay->visitor->context, &precedence);
}

static void receive_settle(struct replay *replay, struct receive *receive)
{
    receive_find(replay, receive, true);
    struct message *message = receive->message;
    if (receive->queue != &receive->rank->deferred)
        receive->part->sent = message != NULL ? message->told.sent.time : INT64_MIN;
    if (message == NULL) {
        const struct envelope *envelope = &receive->envelope;
        message_tell(replay, &(struct timeline_message){.sent.rank = envelope->source,
                                                        .received = receive->waiter->end,
                                                        .comm = envelope->comm,
                                                        .tag = envelope->tag,
                                                        .bytes = receive->bytes});
    } else {
        const struct timeline_end *sent = &message->told.sent;
        message->posted = receive->posted;
        message->told.received = receive->waiter->end;
        message->told.awaited_from = receive->waiter->for_data.start;
        /* A deferred receive's call was left long ago, and can no longer be held. */
        message->told.received.time = MAX(message->told.received.time, sent->time);
        waiter_note(receive->waiter, WAIT_LATE_SENDER, sent->rank, sent->time);
        waiter_note(receive->probe, WAIT_LATE_SENDER, sent->rank, sent->time);
        if (message->told.inferred) {
            waiter_doubt(receive->waiter);
            waiter_doubt(receive->probe);
        } else if (replay->plan->precedence != NULL) {
            note_precedence(replay, receive);
        }
    }
    receive_free(replay, receive);
}

/* The open receive before it may have taken the message that this one now gets. */
static void settle_out_of_turn(struct replay *replay, struct receive *receive)
{
    receive->rank->lost_count = true;
    receive_settle(replay, receive);
}

static void settle_deferred(struct replay *replay, struct replay_rank *rank)
{
    while (rank->deferred.length > MOST_DEFERRED)
        settle_out_of_turn(replay, g_queue_peek_head(&rank->deferred));
    for (GList *item = rank->deferred.head, *next; rank->retry_deferred && item != NULL;
         item = next) {
        next = item->next;
        if (!receive_must_wait(item->data))
            receive_settle(replay, item->data);
    }
    rank->retry_deferred = false;
}

void messages_leave(struct replay_thread *thread)
{
    for (struct receive *receive; (receive = g_queue_peek_head(&thread->arrived)) != NULL;) {
        if (receive->channel != NULL && receive_must_wait(receive))
            receive_move(receive, &thread->rank->deferred);
        else
            receive_settle(thread->replay, receive);
    }
    settle_deferred(thread->replay, thread->rank);
}

void messages_finish(struct replay *replay, struct replay_rank *rank)
{
    rank->retry_deferred = true;
    settle_deferred(replay, rank);
    GList *channels = g_hash_table_get_keys(rank->channels);
    for (GList *item = channels; item != NULL; item = item->next) {
        struct channel *channel = item->data;
        channel->given_up = 1; /* keeps it open while it is emptied */
        while (channel->receives.length > 0)
            receive_free(replay, g_queue_peek_head(&channel->receives));
        while (channel->sends.length > 0)
            message_settle(replay, message_unqueue(replay, g_queue_peek_head(&channel->sends)));
        g_free(channel);
    }
    g_list_free(channels);
    g_hash_table_destroy(rank->channels);
}
