/* The hooks of calls.table for the calls that end requests. Received bytes are counted here, and
 * charged to the call that started the transfer. */
#ifndef MPIPROF_COMPLETION_H
#define MPIPROF_COMPLETION_H

#include <stdlib.h>

#include "sampler/mpi/point_to_point.h"
#include "sampler/mpi/waitall_errors.h"
#include "sampler/preload/arena.h"

/* Up to this many requests need no memory but the stack. */
#define FEW_REQUESTS 8

enum status_count {
    ONE_STATUS,
    STATUS_FOR_EACH,
};

/* The requests of a Wait or Test. MPI overwrites the handles that it completes, so they are copied
 * first. */
struct batch {
    word requests, copy, statuses;
    size_t count; /* 0 if none of them can matter */
    uint64_t moment;
    enum status_count status_count;
    bool has_own_statuses;
};

/* Apart from the batch, which can then stay in registers. */
struct batch_room {
    word handles[FEW_REQUESTS];
    struct status statuses[FEW_REQUESTS];
};

/* Memory for a batch of more than a few. 0 if there is none; the report then says so. */
word batch_find_memory(struct thread *thread, size_t bytes, bool is_nested);

/* After an error, counts the requests that their statuses show to have succeeded, and gives up on
 * those that may have failed. `done` and `indices` are 0 unless the call has them. Returns `event`,
 * or NULL if that was lost. */
struct trace_event *batch_fail(struct thread *thread, struct trace_event *event,
                               const struct batch *batch, word done, word indices, int result);

/* Points a request that another lane began at rows that `thread` may write. False if it has
 * none. */
bool request_take_over(struct request *request, struct thread *thread);

static inline word batch_memory(const struct call *call, size_t bytes)
{
    bool is_nested = call->traits & TRAIT_NESTED;
    if (LIKELY(!is_nested && bytes <= call->thread->scratch.size))
        return (word)call->thread->scratch.block->memory;
    return batch_find_memory(call->thread, bytes, is_nested);
}

/* Returns the statuses that MPI is to be given. */
static inline word batch_prepare(const struct call *call, struct batch *batch,
                                 struct batch_room *room, word count, word requests, word statuses,
                                 enum status_count status_count)
{
    *batch = (struct batch){
        .requests = requests, .copy = (word)room->handles, .status_count = status_count};
    waitall_forget_disguise(call);
    if (UNLIKELY((!requests_exist() && !call_may_be_traced(call)) || (int64_t)count <= 0 ||
                 requests == 0))
        return statuses;
    word own_statuses = (word)room->statuses;
    if (LIKELY(count == 1)) {
        room->handles[0] = handle_at(requests, 0);
    } else {
        size_t bytes = count * abi.handle_size, padded = (bytes + 7) & ~(size_t)7;
        if (count > FEW_REQUESTS) {
            size_t status_bytes = status_count == ONE_STATUS ? 0 : count * sizeof(struct status);
            word memory = batch_memory(call, padded + status_bytes);
            if (UNLIKELY(memory == 0))
                return statuses;
            batch->copy = memory;
            own_statuses = status_count == ONE_STATUS ? own_statuses : memory + padded;
        }
        memcpy((void *)batch->copy, (const void *)requests, bytes);
    }
    batch->count = count;
    batch->moment = requests_now();
    batch->has_own_statuses = statuses == abi.status_ignore;
    if (batch->has_own_statuses)
        waitall_note_disguise(call, requests, own_statuses);
    return batch->statuses = batch->has_own_statuses ? own_statuses : statuses;
}

/* Returns what the program is to get in place of `result`. */
static inline word batch_finish(struct call *call, const struct batch *batch, word count, word done,
                                word indices, word result)
{
    if (UNLIKELY((int)result != 0)) {
        /* Field by field, or the compiler keeps the batch in memory on every call. */
        const struct batch failed = {.requests = batch->requests,
                                     .copy = batch->copy,
                                     .statuses = batch->statuses,
                                     .count = batch->count,
                                     .moment = batch->moment,
                                     .status_count = batch->status_count};
        call->event = batch_fail(call->thread, call->event, &failed, done, indices, (int)result);
        if (batch->has_own_statuses && waitall_would_have_succeeded(call))
            result = 0;
    }
    if (UNLIKELY(call->event != NULL))
        call->event->count = (int64_t)count > 0 ? count : 0;
    if (call->traits & TRAIT_NESTED && batch->count > FEW_REQUESTS)
        free((void *)batch->copy);
    return waitall_result(call, count, batch->requests, result);
}

static inline void count_message_of(struct call *call, const struct request *request, word handle,
                                    word status)
{
    int32_t peer = request->peer, tag = request->tag;
    uint64_t bytes = request->bytes_received;
    if (LIKELY(request->kind != REQUEST_RECEIVE_OF_KNOWN_SIZE)) {
        if (UNLIKELY(peer == PEER_ANY))
            peer = request->wildcard_comm != NULL
                       ? comm_world_rank(request->wildcard_comm, status_source(status))
                       : status_source(status);
        tag = status_tag(status);
        bytes = status_bytes(status);
    }
    count_received(request->site, request->use, peer, bytes);
    event_set_message(
        call_part(call, TRACE_RECEIVED, request->message != 0 ? request->message : handle),
        request->comm, peer, tag, bytes);
    if (UNLIKELY(request->message != 0))
        call_part(call, TRACE_COMPLETED, handle);
}

static inline void count_completion(struct call *call, struct request *request, word handle,
                                    word status)
{
    enum request_kind kind = request->kind;
    if (UNLIKELY(kind != REQUEST_RECEIVE)) {
        bool is_unknown = kind == REQUEST_EXCHANGE && abi.exchange_status_is_empty;
        if (is_unknown)
            arena_flag(RANK_BYTES_MISSING);
        if (is_unknown || kind == REQUEST_SEND || kind == REQUEST_COLLECTIVE ||
            kind == REQUEST_EMPTY) {
            call_part(call, TRACE_COMPLETED, handle);
            return;
        }
    }
    if (LIKELY(kind == REQUEST_RECEIVE || kind == REQUEST_EXCHANGE) &&
        UNLIKELY(status_cancelled(status))) {
        call_part(call, TRACE_CANCELLED, handle);
        return;
    }
    if (UNLIKELY(request->site->owner != call->thread) && !request_take_over(request, call->thread))
        return;
    if (LIKELY(kind != REQUEST_READ)) {
        count_message_of(call, request, handle, status);
        return;
    }
    count_transfer(request->site, request->use, 0,
                   status_bytes_up_to(status, request->bytes_received));
    call_part(call, TRACE_COMPLETED, handle);
}

/* Counts what `status` says that the request moved, and removes it unless it is persistent. */
static inline void request_complete(struct call *call, struct request *request, word handle,
                                    word status)
{
    if (UNLIKELY(!request->is_active))
        return;
    count_completion(call, request, handle, status);
    if (UNLIKELY(request->is_persistent))
        request->is_active = false;
    else
        request_remove(request);
}

static inline word batch_status(const struct batch *batch, size_t i)
{
    return batch->statuses + i * abi.status_size;
}

static inline void complete_one(struct call *call, const struct batch *batch, size_t i,
                                size_t status_index)
{
    if (UNLIKELY(i >= batch->count))
        return;
    word handle = handle_at(batch->copy, i);
    struct request *request = request_find(handle, batch->moment);
    word status = batch_status(batch, status_index);
    if (UNLIKELY(request == NULL)) {
        if (handle != abi.request_null)
            call_part(call, TRACE_COMPLETED, handle);
    } else if (UNLIKELY(request->is_persistent) && waitall_hides_error(call, status) &&
               batch->has_own_statuses) {
        waitall_note_hidden_error(call);
        request_drop(request);
    } else {
        request_complete(call, request, handle, status);
    }
}

static inline void on_all_done(struct call *call, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        complete_one(call, batch, i, i);
}

static inline void on_one_done(struct call *call, const struct batch *batch, word index)
{
    complete_one(call, batch, (size_t) * (const int *)index, 0);
}

static inline void on_some_done(struct call *call, const struct batch *batch, word done,
                                word indices)
{
    for (int i = 0; batch->count != 0 && i < *(const int *)done; i++)
        complete_one(call, batch, (size_t)((const int *)indices)[i], (size_t)i);
}

/* A blocked rank is shown to wait for the peer that its few receives all name. */
static inline void before_wait(struct call *call, const struct batch *batch)
{
    if (batch->count > FEW_REQUESTS || call->traits & TRAIT_NESTED)
        return;
    int32_t peer = PEER_NONE;
    for (size_t i = 0; i < batch->count; i++) {
        const struct request *request = request_find(handle_at(batch->copy, i), batch->moment);
        if (UNLIKELY(request == NULL || !request->is_active || request->kind > REQUEST_EXCHANGE))
            continue;
        if (peer != PEER_NONE && peer != request->peer)
            return;
        peer = request->peer;
    }
    struct lane_row *lane = call->thread->lane;
    POKE(lane->open, (uint64_t)(uint32_t)peer << 32 | (uint32_t)lane->open);
}

/* Before the call, after which another thread's MPI_Wait may end the request. */
static inline void before_cancel(struct call *call, word requests)
{
    struct request *request = call_note_handle(call, requests);
    if (request != NULL)
        request->is_cancelled = true;
}

static inline void on_cancel(struct call *call)
{
    call_part(call, TRACE_CANCEL_ASKED, call->earlier_handle);
}

static inline void before_request_is_freed(struct call *call, word requests)
{
    struct request *request = call_note_handle(call, requests);
    if (request != NULL)
        request_drop(request);
}

static inline void on_request_freed(struct call *call)
{
    call_part(call, TRACE_COMPLETED, call->earlier_handle);
}

#endif
