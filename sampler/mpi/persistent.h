/* The hooks of calls.table for MPI_Start and MPI_Startall. Open MPI gives a persistent send a new
 * handle if its last message is still on its way, so the handles are noted before the call. */
#ifndef MPIPROF_PERSISTENT_H
#define MPIPROF_PERSISTENT_H

#include "sampler/mpi/point_to_point.h"
#include "sampler/preload/arena.h"

static inline void count_start(struct call *call, word handle, struct request *request)
{
    if (request->site->owner != call->thread)
        request->use = comm_use_for(call->thread, request->comm);
    request->site = call->site;
    request->is_active = true;
    request->is_cancelled = false;
    if (request->kind == REQUEST_SEND) {
        count_sent(call->site, request->use, request->peer, request->bytes_sent);
        event_set_message(call_part(call, TRACE_SENT, handle), request->comm, request->peer,
                          request->tag, request->bytes_sent);
    } else if (request->kind == REQUEST_COLLECTIVE) {
        count_transfer(call->site, request->use, request->bytes_sent, request->bytes_received);
        event_set_message(call_part(call, TRACE_STARTED, handle), request->comm, request->peer, 0,
                          request->bytes_sent);
    } else if (request->kind == REQUEST_EMPTY) {
        call_part(call, TRACE_STARTED, handle);
    } else {
        event_set_message(call_part(call, TRACE_POSTED, handle), request->comm, request->peer,
                          request->tag, 0);
    }
}

/* `earlier` is the handle that the request had before the call. */
static inline void start_request(struct call *call, word earlier, word handle)
{
    struct request *request = request_find(earlier, call->moment);
    if (UNLIKELY(earlier != handle) && request != NULL)
        request = request_move(request, handle);
    if (LIKELY(request != NULL && request->is_persistent)) {
        count_start(call, handle, request);
    } else {
        /* It was made in a callback, or by an extension such as MPIX_Allreduce_init. */
        call_part(call, TRACE_STARTED, handle);
        if (!call->thread->muted)
            arena_flag(RANK_BYTES_MISSING);
    }
}

static inline void before_start(struct call *call, word request)
{
    call->moment = requests_now();
    call->earlier_handle = request == 0 ? 0 : handle_at(request, 0);
}

static inline void on_start(struct call *call, word request)
{
    start_request(call, call->earlier_handle, handle_at(request, 0));
}

static inline void before_start_all(struct call *call, word count, word requests)
{
    call->moment = requests_now();
    call->earlier_handles = requests;
    if (abi.kind != ABI_OPEN_MPI || (int64_t)count <= 0 || requests == 0)
        return;
    void *copy = thread_scratch(call->thread, count * sizeof(word));
    if (copy != NULL)
        call->earlier_handles = (word)memcpy(copy, (const void *)requests, count * sizeof(word));
}

static inline void on_start_all(struct call *call, word count, word requests)
{
    for (size_t i = 0; i < count; i++)
        start_request(call, handle_at(call->earlier_handles, i), handle_at(requests, i));
}

#endif
