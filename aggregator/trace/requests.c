/* Goes through the parts of a call, and links each request's start to its end. */
#include "aggregator/trace/matching.h"

struct request {
    struct timeline_request link;
    uint64_t number, handle;
    const struct trace_comm *comm;
    int32_t peer;
    enum trace_kind started_as;
    struct replay_rank *rank;
    struct request *next, *newest; /* of those with its handle; only the oldest knows the newest */
    GList in_queue;                /* replay.open_requests, then replay_thread.ended */
    struct message *message;
    struct receive *receive;
    struct collective_entry collective;
};

static void *key_of(uint64_t handle)
{
    return GSIZE_TO_POINTER(handle);
}

static bool fits(const struct request *request, enum trace_kind end)
{
    switch (end) {
    case TRACE_RECEIVED:
        return request->started_as == TRACE_POSTED;
    case TRACE_COMPLETED:
        return request->started_as != TRACE_POSTED;
    default:
        return true;
    }
}

/* Finished requests may share a handle, so the oldest of the right kind is meant. */
static struct request *find(struct replay_rank *rank, const struct timeline_part *part)
{
    struct request *oldest = g_hash_table_lookup(rank->requests, key_of(part->handle));
    for (struct request *request = oldest; request != NULL; request = request->next) {
        if (fits(request, part->kind))
            return request;
    }
    /* A receive that was freed, or was from MPI_PROC_NULL, ends as TRACE_COMPLETED. */
    return part->kind == TRACE_RECEIVED ? NULL : oldest;
}

static void close_request(struct replay *replay, struct request *request)
{
    GHashTable *requests = request->rank->requests;
    struct request *oldest = g_hash_table_lookup(requests, key_of(request->handle));
    g_queue_unlink(&replay->open_requests, &request->in_queue);
    if (request != oldest) {
        struct request *before = oldest;
        while (before->next != request)
            before = before->next;
        before->next = request->next;
        if (oldest->newest == request)
            oldest->newest = before;
    } else if (request->next != NULL) {
        request->next->newest = request->newest;
        g_hash_table_insert(requests, key_of(request->handle), request->next);
    } else {
        g_hash_table_remove(requests, key_of(request->handle));
    }
}

static void report_and_free(struct replay *replay, struct request *request)
{
    if (replay->visitor->request != NULL)
        replay->visitor->request(replay->visitor->context, &request->link);
    g_free(request);
}

static void give_up(struct replay *replay, struct request *request)
{
    close_request(replay, request);
    message_send_ended(request->message, NULL);
    receive_abandon(replay, request->receive, false);
    report_and_free(replay, request);
}

void requests_give_up(struct replay *replay, struct replay_rank *rank)
{
    GList *oldest_ones = g_hash_table_get_values(rank->requests);
    for (GList *item = oldest_ones; item != NULL; item = item->next) {
        for (struct request *request = item->data, *next; request != NULL; request = next) {
            next = request->next;
            give_up(replay, request);
        }
    }
    g_list_free(oldest_ones);
}

static struct request *open_request(struct replay_thread *thread, struct timeline_part *part)
{
    struct replay *replay = thread->replay;
    if (replay->open_requests.length >= MOST_IN_FLIGHT) {
        struct request *stalest = replay->open_requests.head->data;
        stalest->rank->lost_count |= stalest->receive != NULL;
        give_up(replay, stalest);
    }
    struct request *oldest = g_hash_table_lookup(thread->rank->requests, key_of(part->handle));
    /* MPI_Isendrecv starts a send and a receive under one request. */
    if (oldest != NULL && oldest->newest->link.started.event == thread->event.id &&
        oldest->newest->started_as != part->kind && thread->parts->len == 2) {
        oldest->newest->started_as = TRACE_POSTED;
        part->request = oldest->newest->number;
        return oldest->newest;
    }
    struct request *request = g_new(struct request, 1);
    *request = (struct request){
        .link = {replay_start_of_call(thread), {.rank = thread->event.rank}, 0, REQUEST_OPEN},
        .number = part->request = ++replay->last_request,
        .handle = part->handle,
        .comm = part->comm,
        .peer = part->peer,
        .started_as = part->kind,
        .rank = thread->rank,
        .newest = request,
        .in_queue.data = request,
    };
    g_queue_push_tail_link(&replay->open_requests, &request->in_queue);
    if (oldest == NULL)
        g_hash_table_insert(thread->rank->requests, key_of(part->handle), request);
    else
        oldest->newest = oldest->newest->next = request;
    return request;
}

static void start_send(struct replay_thread *thread, struct timeline_part *part)
{
    struct message *message = message_send(thread, part);
    if (part->handle != 0)
        open_request(thread, part)->message = message;
    else if (message != NULL)
        message_send_ended(message, waiter_hold(thread));
}

static struct request *end_request(struct replay_thread *thread, struct timeline_part *part)
{
    struct request *request = find(thread->rank, part);
    if (request == NULL)
        return NULL;
    close_request(thread->replay, request);
    g_queue_push_tail_link(&thread->ended, &request->in_queue);
    request->link.outcome = part->kind == TRACE_CANCELLED ? REQUEST_CANCELLED : REQUEST_COMPLETED;
    part->request = request->number;
    part->started_as = request->started_as;
    part->started = request->link.started.time;
    if (part->kind != TRACE_RECEIVED) {
        part->comm = request->comm;
        part->peer = request->peer;
    }
    if (thread->event.completes == 0)
        thread->event.completes = request->link.started.event;
    if (request->message != NULL)
        message_send_ended(request->message, waiter_hold(thread));
    return request;
}

static void end_receive(struct replay_thread *thread, struct timeline_part *part)
{
    if (part->handle == 0) {
        receive_arrive(thread, receive_post(thread, part), part);
        return;
    }
    const struct request *request = end_request(thread, part);
    receive_arrive(thread, request != NULL ? request->receive : NULL, part);
}

static void ask_to_cancel(struct replay_thread *thread, const struct timeline_part *part)
{
    struct request *request = find(thread->rank, part);
    if (request == NULL)
        return;
    request->link.cancel_event = thread->event.id;
    thread->event.completes = request->link.started.event;
    receive_doubt(request->receive);
}

static void enter_part(struct replay_thread *thread, struct timeline_part *part)
{
    const struct request *ended;
    switch (part->kind) {
    case TRACE_SENT:
        start_send(thread, part);
        break;
    case TRACE_POSTED:
        if (part->handle != 0)
            open_request(thread, part)->receive = receive_post(thread, part);
        break;
    case TRACE_STARTED:
        open_request(thread, part)->collective = collective_entry_of(thread);
        break;
    case TRACE_RECEIVED:
        end_receive(thread, part);
        break;
    case TRACE_COMPLETED:
    case TRACE_CANCELLED:
        if ((ended = end_request(thread, part)) != NULL)
            receive_abandon(thread->replay, ended->receive, part->kind == TRACE_COMPLETED);
        break;
    case TRACE_CANCEL_ASKED:
        ask_to_cancel(thread, part);
        break;
    default:
        break;
    }
}

void requests_enter(struct replay_thread *thread)
{
    for (guint i = 0; i < thread->parts->len; i++)
        enter_part(thread, &g_array_index(thread->parts, struct timeline_part, i));
}

void requests_leave(struct replay_thread *thread)
{
    for (GList *item; (item = g_queue_pop_head_link(&thread->ended)) != NULL;) {
        struct request *request = item->data;
        request->link.ended = replay_start_of_call(thread);
        request->link.ended.time = thread->event.end;
        collective_leave(thread, &request->collective);
        report_and_free(thread->replay, request);
    }
}
