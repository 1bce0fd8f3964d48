/* The hooks of calls.table for collectives. A rank sends what it contributes and receives what
 * lands in its buffer, its own share included. Only the arguments that the standard calls
 * significant for this rank are read: the others may be anything. */
#ifndef MPIPROF_COLLECTIVES_H
#define MPIPROF_COLLECTIVES_H

#include "sampler/mpi/buffer.h"
#include "sampler/mpi/call.h"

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
}

static inline void on_reduce_to_all(struct call *call, word count, word type)
{
    uint64_t bytes = call_bytes(call, count, type);
    collective_moves(call, bytes, bytes);
}

void on_broadcast(struct call *call, word count, word type, word root);
void on_reduce(struct call *call, word count, word type, word root);
void on_exclusive_scan(struct call *call, word count, word type);
void on_gather(struct call *call, word send_address, const struct buffer *send,
               const struct buffer *receive, word root);
void on_scatter(struct call *call, word receive_address, const struct buffer *send,
                const struct buffer *receive, word root);
void on_gather_to_all(struct call *call, word send_address, const struct buffer *send,
                      const struct buffer *receive);
void on_all_to_all(struct call *call, word send_address, const struct buffer *send,
                   const struct buffer *receive);
void on_reduce_scatter(struct call *call, const struct buffer *receive);
void on_neighbour_gather(struct call *call, const struct buffer *send,
                         const struct buffer *receive);
void on_neighbour_exchange(struct call *call, const struct buffer *send,
                           const struct buffer *receive);

#endif
