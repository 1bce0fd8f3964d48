/* The hooks of calls.table for collectives. A rank sends what it contributes and receives what
 * lands in its buffer, its own share included. Only the arguments that the standard calls
 * significant for this rank are read: the others may be anything. */
#ifndef MPIPROF_COLLECTIVES_H
#define MPIPROF_COLLECTIVES_H

#include "sampler/mpi/buffer.h"
#include "sampler/mpi/call.h"
#include "sampler/preload/arena.h"

/* Numbers the collective on its communicator. Call it once for each. */
static inline void collective_number(struct call *call)
{
    uint32_t number = call->comm != NULL ? call->comm->collectives++ : 0;
    if (UNLIKELY(call->event != NULL))
        call->event->tag = (int32_t)(number & INT32_MAX);
}

static inline void collective_moves(struct call *call, uint64_t sent, uint64_t received)
{
    collective_number(call);
    if (LIKELY(!(call->traits & TRAIT_PERSISTENT))) {
        call_transfers(call, sent, received);
        return;
    }
    struct request *request = call_remember(call, call->request, REQUEST_COLLECTIVE);
    if (request != NULL) {
        request->bytes_sent = sent;
        request->bytes_received = received;
    }
}

static inline void on_barrier(struct call *call)
{
    collective_number(call);
    call_moves_nothing(call);
}

static inline void on_reduce_to_all(struct call *call, word count, word type)
{
    uint64_t bytes = call_bytes(call, count, type);
    collective_moves(call, bytes, bytes);
}

enum role {
    ROLE_ROOT,        /* of an intracommunicator, where the root takes part as a member too */
    ROLE_REMOTE_ROOT, /* MPI_ROOT */
    ROLE_MEMBER,
    ROLE_BYSTANDER, /* MPI_PROC_NULL */
};

/* Without the communicator's size, nothing says how long the arrays are. */
static inline bool knows_comm(const struct call *call)
{
    if (UNLIKELY(call->comm == NULL))
        arena_flag(RANK_BYTES_MISSING);
    return call->comm != NULL;
}

static inline enum role role_of(struct call *call, word root)
{
    if (!knows_comm(call))
        return ROLE_BYSTANDER;
    if (!call->comm->is_inter)
        return (int)root == call->comm->rank ? ROLE_ROOT : ROLE_MEMBER;
    if ((int)root != abi.root)
        return (int)root == abi.proc_null ? ROLE_BYSTANDER : ROLE_MEMBER;
    if (call->event != NULL)
        call->event->peer = arena->rank;
    return ROLE_REMOTE_ROOT;
}

static inline word count_for(const struct call *call, const struct buffer *buffer, int32_t peer)
{
    if (!buffer->has_count_array)
        return buffer->counts;
    return call->has_large_counts ? (word)((const int64_t *)buffer->counts)[peer]
                                  : (word)((const int *)buffer->counts)[peer];
}

static inline uint64_t bytes_for(struct call *call, const struct buffer *buffer, int32_t peer)
{
    return call_bytes(call, count_for(call, buffer, peer),
                      buffer->has_type_array ? handle_at(buffer->types, (size_t)peer)
                                             : buffer->types);
}

static inline uint64_t bytes_for_all(struct call *call, const struct buffer *buffer, int32_t peers)
{
    if (!buffer->has_count_array)
        return peers == 0 ? 0 : (uint64_t)peers * bytes_for(call, buffer, 0);
    uint64_t sum = 0;
    for (int32_t peer = 0; peer < peers; peer++)
        sum +=
            buffer->has_type_array ? bytes_for(call, buffer, peer) : count_for(call, buffer, peer);
    return buffer->has_type_array ? sum : call_bytes(call, sum, buffer->types);
}

static inline void on_broadcast(struct call *call, word count, word type, word root)
{
    enum role role = role_of(call, root);
    uint64_t bytes = role == ROLE_BYSTANDER ? 0 : call_bytes(call, count, type);
    collective_moves(call, role == ROLE_MEMBER ? 0 : bytes, role == ROLE_MEMBER ? bytes : 0);
}

static inline void on_reduce(struct call *call, word count, word type, word root)
{
    enum role role = role_of(call, root);
    uint64_t bytes = role == ROLE_BYSTANDER ? 0 : call_bytes(call, count, type);
    collective_moves(call, role == ROLE_REMOTE_ROOT ? 0 : bytes, role == ROLE_MEMBER ? 0 : bytes);
}

static inline void on_exclusive_scan(struct call *call, word count, word type)
{
    uint64_t bytes = call_bytes(call, count, type);
    collective_moves(call, bytes, knows_comm(call) && call->comm->rank > 0 ? bytes : 0);
}

struct rooted_bytes {
    uint64_t own, all;
};

/* A gather and a scatter are the same but for the direction. `all` is the root's buffer. */
static inline struct rooted_bytes rooted_bytes(struct call *call, word own_address,
                                               const struct buffer *own, const struct buffer *all,
                                               word root)
{
    enum role role = role_of(call, root);
    struct rooted_bytes bytes = {0};
    if (role == ROLE_ROOT && own_address == abi.in_place)
        bytes.own = bytes_for(call, all, call->comm->rank);
    else if (role == ROLE_ROOT || role == ROLE_MEMBER)
        bytes.own = bytes_for(call, own, 0);
    if (role == ROLE_ROOT || role == ROLE_REMOTE_ROOT)
        bytes.all = bytes_for_all(call, all, call->comm->peers);
    return bytes;
}

static inline void on_gather(struct call *call, word send_address, const struct buffer *send,
                             const struct buffer *receive, word root)
{
    struct rooted_bytes bytes = rooted_bytes(call, send_address, send, receive, root);
    collective_moves(call, bytes.own, bytes.all);
}

static inline void on_scatter(struct call *call, word receive_address, const struct buffer *send,
                              const struct buffer *receive, word root)
{
    struct rooted_bytes bytes = rooted_bytes(call, receive_address, receive, send, root);
    collective_moves(call, bytes.all, bytes.own);
}

static inline void on_gather_to_all(struct call *call, word send_address, const struct buffer *send,
                                    const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent = send_address == abi.in_place ? bytes_for(call, receive, call->comm->rank)
                                                 : bytes_for(call, send, 0);
    collective_moves(call, sent, bytes_for_all(call, receive, call->comm->peers));
}

static inline void on_all_to_all(struct call *call, word send_address, const struct buffer *send,
                                 const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent =
        bytes_for_all(call, send_address == abi.in_place ? receive : send, call->comm->peers);
    collective_moves(call, sent, bytes_for_all(call, receive, call->comm->peers));
}

static inline void on_reduce_scatter(struct call *call, const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent = bytes_for_all(call, receive, call->comm->size);
    collective_moves(call, sent, bytes_for(call, receive, call->comm->rank));
}

#endif
