/* The hooks of calls.table for messages between two ranks. Nothing moves to or from
 * MPI_PROC_NULL, for which MPI need not check the other arguments. */
#ifndef MPIPROF_POINT_TO_POINT_H
#define MPIPROF_POINT_TO_POINT_H

#include "sampler/mpi/call.h"

static inline void count_sent(struct site *site, struct comm_use_row *use, int32_t peer,
                              uint64_t bytes)
{
    count_transfer(site, use, bytes, 0);
    struct pair_row *pair = site_pair(site, &site->last_sent, peer);
    pair->messages_sent++;
    pair->bytes_sent += bytes;
}

static inline void count_received(struct site *site, struct comm_use_row *use, int32_t peer,
                                  uint64_t bytes)
{
    count_transfer(site, use, 0, bytes);
    struct pair_row *pair = site_pair(site, &site->last_received, peer);
    pair->messages_received++;
    pair->bytes_received += bytes;
}

static inline void on_send(struct call *call, word count, word type, word tag)
{
    if (UNLIKELY(call->peer == PEER_NONE)) {
        call_moves_nothing(call);
        return;
    }
    uint64_t bytes = call_bytes(call, count, type);
    if (call->traits & TRAIT_PERSISTENT) {
        struct request *request = call_remember(call, call->request, REQUEST_SEND);
        if (request != NULL) {
            request->bytes_sent = bytes;
            request->tag = (int)tag;
        }
        return;
    }
    count_sent(call->site, call->use, call->peer, bytes);
    if (UNLIKELY(call->event != NULL)) {
        call->event->flags = TRACE_IS_SEND;
        call->event->bytes = bytes;
    }
}

/* Counts what a blocking receive got, and describes it in `event`, which may be NULL. */
static inline void count_arrival(struct call *call, word status, struct trace_event *event)
{
    int32_t peer = comm_world_rank(call->comm, status_source(status));
    uint64_t bytes = status_bytes(status);
    count_received(call->site, call->use, peer, bytes);
    event_set_message(event, call->use->comm, peer, status_tag(status), bytes);
}

static inline void on_receive(struct call *call, word count, word type, word status)
{
    if (UNLIKELY(call->peer == PEER_NONE))
        return;
    call_shows_buffer(call, count, type);
    count_arrival(call, status, call->event);
    if (UNLIKELY(call->event != NULL))
        call->event->flags = TRACE_IS_RECEIVE;
}

/* Remembers a receive from call->peer. */
static inline struct request *remember_receive(struct call *call, word tag, enum request_kind kind)
{
    struct request *request = call_remember(call, call->request, kind);
    if (UNLIKELY(request == NULL))
        return NULL;
    request->tag = portable_tag(tag);
    if (LIKELY(call->peer != PEER_ANY))
        return request;
    if (call->comm == NULL) {
        request->peer = PEER_UNKNOWN;
    } else if (!call->comm->is_in_world_order) {
        request->wildcard_comm = call->comm;
        comm_hold(call->comm);
    }
    return request;
}

static inline void on_post(struct call *call, word count, word type, word tag)
{
    if (UNLIKELY(call->peer == PEER_NONE)) {
        call_moves_nothing(call);
        return;
    }
    remember_receive(call, tag, REQUEST_RECEIVE);
    call_shows_buffer(call, count, type);
    if (UNLIKELY(call->event != NULL) && !(call->traits & TRAIT_PERSISTENT))
        call->event->flags = TRACE_IS_POST;
}

static inline void on_exchange(struct call *call, word count, word type, word tag, word status)
{
    on_send(call, count, type, tag);
    if (LIKELY(status_source(status) >= 0))
        count_arrival(call, status, call_part(call, TRACE_RECEIVED, 0));
}

void on_partitioned_post(struct call *call, word count, word type, word tag);
void on_exchange_posted(struct call *call, word count, word type, word tag, word source,
                        word receive_tag);

void on_claim(struct call *call, word message, word status);
void before_claim_ends(struct call *call, word message);
void on_claimed_receive(struct call *call, word count, word type, word status);
void on_claimed_post(struct call *call, word count, word type);

#endif
