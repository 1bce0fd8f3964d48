#include "sampler/mpi/completion.h"

#include "generated/call_ids.h"
#include "sampler/mpi/point_to_point.h"
#include "sampler/preload/arena.h"

/* Up to this many requests need no memory but the stack. */
#define FEW 8

/* MPI overwrites the handles that it completes, so they are copied first. */
struct batch {
    word requests;
    size_t count; /* 0 if none of them can matter */
    word copy;
    word statuses;
    uint64_t moment;
    word own_handles[FEW];
    struct status own_statuses[FEW];
};

static void count_arrival_of(struct call *call, const struct request *request, word handle,
                             word status)
{
    struct site *site = request->site;
    struct comm_use_row *use = request->use;
    if (UNLIKELY(site->owner != call->thread)) {
        /* Another lane's rows are not ours to write. What began outside a pause counts. */
        struct thread *thread =
            call->thread->muted && call->thread->twin != NULL ? call->thread->twin : call->thread;
        if (!site->owner->muted) {
            site = site_for(thread, site->call, site->address, site->context);
        } else if ((thread = thread_muted_twin(call->thread)) != NULL) {
            site = site_for(thread, site->call, 0, 0);
        } else {
            return;
        }
        use = use != NULL ? comm_use_for(thread, request->comm) : NULL;
    }
    if (request->kind == REQUEST_READ) {
        count_transfer(site, use, 0, status_bytes_up_to(status, request->bytes_received));
        call_part(call, TRACE_COMPLETED, handle);
        return;
    }
    int32_t peer = request->peer, tag = request->tag;
    uint64_t bytes = request->bytes_received;
    if (LIKELY(request->kind != REQUEST_RECEIVE_OF_KNOWN_SIZE)) {
        int source = status_source(status);
        if (peer == PEER_ANY)
            peer = request->wildcard_comm != NULL ? comm_world_rank(request->wildcard_comm, source)
                                                  : source;
        tag = status_tag(status);
        bytes = status_bytes(status);
    }
    count_received(site, use, peer, bytes);
    event_set_message(
        call_part(call, TRACE_RECEIVED, request->message != 0 ? request->message : handle),
        request->comm, peer, tag, bytes);
    if (UNLIKELY(request->message != 0))
        call_part(call, TRACE_COMPLETED, handle);
}

void request_complete(struct call *call, struct request *request, word handle, word status)
{
    if (!request->is_active)
        return;
    if (request->kind == REQUEST_SEND || request->kind == REQUEST_COLLECTIVE) {
        call_part(call, TRACE_COMPLETED, handle);
    } else if (UNLIKELY(request->kind == REQUEST_EXCHANGE && abi.exchange_status_is_empty)) {
        arena_flag(RANK_REQUESTS_FULL);
        call_part(call, TRACE_COMPLETED, handle);
    } else if (UNLIKELY(request->kind != REQUEST_READ &&
                        request->kind != REQUEST_RECEIVE_OF_KNOWN_SIZE &&
                        status_cancelled(status))) {
        call_part(call, TRACE_CANCELLED, handle);
    } else {
        count_arrival_of(call, request, handle, status);
    }
    if (request->is_persistent)
        request->is_active = false;
    else
        request_remove(request);
}

/* Sets batch->statuses to what MPI is to be given. */
static inline void batch_prepare(struct batch *batch, int count, word requests, word statuses,
                                 bool has_one_status)
{
    batch->statuses = statuses;
    batch->count = 0;
    if ((!requests_exist() && LIKELY(trace_window.length == 0)) || count <= 0 || requests == 0)
        return;
    word own_statuses = (word)batch->own_statuses;
    batch->copy = (word)batch->own_handles;
    if (count == 1) {
        batch->own_handles[0] = handle_at(requests, 0);
    } else {
        size_t bytes = (size_t)count * abi.handle_size, padded = (bytes + 7) & ~(size_t)7;
        if (count > FEW) {
            batch->copy = (word)thread_scratch(
                local.recorder, padded + (has_one_status ? 0 : count * sizeof(struct status)));
            if (UNLIKELY(batch->copy == 0)) {
                arena_flag(RANK_REQUESTS_FULL);
                return;
            }
            own_statuses = has_one_status ? own_statuses : batch->copy + padded;
        }
        memcpy((void *)batch->copy, (const void *)requests, bytes);
    }
    batch->requests = requests;
    batch->count = (size_t)count;
    batch->moment = requests_now();
    if (statuses == abi.status_ignore)
        batch->statuses = own_statuses;
}

static inline void complete_one(struct call *call, const struct batch *batch, size_t i,
                                size_t status_index)
{
    if (i >= batch->count)
        return;
    word handle = handle_at(batch->copy, i);
    if (handle == abi.request_null)
        return;
    struct request *request = request_find(handle, batch->moment);
    if (request != NULL)
        request_complete(call, request, handle, batch->statuses + status_index * abi.status_size);
    else
        call_part(call, TRACE_COMPLETED, handle);
}

static inline void complete_all(struct call *call, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        complete_one(call, batch, i, i);
}

static inline void complete_some(struct call *call, const struct batch *batch, word done,
                                 word indices)
{
    for (int i = 0; batch->count != 0 && i < *(const int *)done; i++)
        complete_one(call, batch, (size_t)((const int *)indices)[i], (size_t)i);
}

/* After an error, the requests that MPI freed are dropped. What they received is not known. */
static COLD void drop_freed(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        word handle = handle_at(batch->copy, i);
        struct request *request =
            handle_at(batch->requests, i) == handle ? NULL : request_find(handle, batch->moment);
        if (request != NULL)
            request_drop(request);
    }
}

/* A blocked rank is shown to wait for the peer that its few receives all name. */
static inline void show_awaited_peer(struct thread *thread, const struct batch *batch)
{
    int32_t peer = PEER_NONE;
    for (size_t i = 0; i < batch->count && batch->count <= FEW; i++) {
        const struct request *request = request_find(handle_at(batch->copy, i), batch->moment);
        if (request == NULL || !request->is_active || request->kind > REQUEST_EXCHANGE)
            continue;
        if (peer != PEER_NONE && peer != request->peer)
            return;
        peer = request->peer;
    }
    POKE(thread->lane->open, (uint64_t)(uint32_t)peer << 32 | (uint32_t)thread->lane->open);
}

static inline void echo_batch(const struct call *call, word count, bool begins)
{
    if (call_is_echoed(call))
        (begins ? echo_begin : echo_end)(call->thread, call->site->call, (word)(int)count,
                                         NO_ARGUMENT, NO_ARGUMENT, 0);
}

static inline void wait_begin(struct call *call, uint32_t id, uint32_t plain,
                              const struct batch *batch, word count)
{
    struct thread *thread = local.recorder;
    call_prepare(call, thread, id, plain, false);
    echo_batch(call, count, true);
    show_awaited_peer(thread, batch);
    call_begin(call);
}

static inline void test_begin(struct call *call, uint32_t id, uint32_t plain, word count)
{
    struct thread *thread = local.recorder;
    call_prepare(call, thread, id, TRAIT_POLL | plain, false);
    echo_batch(call, count, true);
    poll_begin(call);
}

static inline word finish(struct call *call, const struct batch *batch, word count, word result)
{
    if (UNLIKELY((int)result != 0))
        drop_freed(batch);
    if (UNLIKELY(call->event != NULL))
        call->event->count = (int)count > 0 ? (uint64_t)(int)count : 0;
    call_close(call);
    echo_batch(call, count, false);
    return result;
}

static inline word run_Wait(uint32_t plain, word request, word status)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, 1, request, status, true);
    wait_begin(&call, CALL_Wait, plain, &batch, 1);
    word result = FORWARD(call.next, request, batch.statuses);
    if (call_end(&call, result))
        complete_all(&call, &batch);
    return finish(&call, &batch, 1, result);
}

HOT_DECODERS(extern, Wait, (word request, word status), request, status)

static inline word run_Waitall(uint32_t plain, word count, word requests, word statuses)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, statuses, false);
    wait_begin(&call, CALL_Waitall, plain, &batch, count);
    word result = FORWARD(call.next, count, requests, batch.statuses);
    if (call_end(&call, result))
        complete_all(&call, &batch);
    return finish(&call, &batch, count, result);
}

HOT_DECODERS(extern, Waitall, (word count, word requests, word statuses), count, requests, statuses)

INLINING word decode_Waitany(word count, word requests, word index, word status)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, status, true);
    wait_begin(&call, CALL_Waitany, 0, &batch, count);
    word result = FORWARD(call.next, count, requests, index, batch.statuses);
    if (call_end(&call, result))
        complete_one(&call, &batch, (size_t) * (const int *)index, 0);
    return finish(&call, &batch, count, result);
}

INLINING word decode_Waitsome(word count, word requests, word done, word indices, word statuses)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, statuses, false);
    wait_begin(&call, CALL_Waitsome, 0, &batch, count);
    word result = FORWARD(call.next, count, requests, done, indices, batch.statuses);
    if (call_end(&call, result))
        complete_some(&call, &batch, done, indices);
    return finish(&call, &batch, count, result);
}

static inline word run_Test(uint32_t plain, word request, word flag, word status)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, 1, request, status, true);
    test_begin(&call, CALL_Test, plain, 1);
    word result = FORWARD(call.next, request, flag, batch.statuses);
    if (poll_end(&call, result, flag))
        complete_all(&call, &batch);
    return finish(&call, &batch, 1, result);
}

HOT_DECODERS(extern, Test, (word request, word flag, word status), request, flag, status)

INLINING word decode_Testall(word count, word requests, word flag, word statuses)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, statuses, false);
    test_begin(&call, CALL_Testall, 0, count);
    word result = FORWARD(call.next, count, requests, flag, batch.statuses);
    if (poll_end(&call, result, flag))
        complete_all(&call, &batch);
    return finish(&call, &batch, count, result);
}

static inline word run_Testany(uint32_t plain, word count, word requests, word index, word flag,
                               word status)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, status, true);
    test_begin(&call, CALL_Testany, plain, count);
    word result = FORWARD(call.next, count, requests, index, flag, batch.statuses);
    if (poll_end(&call, result, flag))
        complete_one(&call, &batch, (size_t) * (const int *)index, 0);
    return finish(&call, &batch, count, result);
}

HOT_DECODERS(extern, Testany, (word count, word requests, word index, word flag, word status),
             count, requests, index, flag, status)

INLINING word decode_Testsome(word count, word requests, word done, word indices, word statuses)
{
    struct batch batch;
    struct call call;
    batch_prepare(&batch, (int)count, requests, statuses, false);
    test_begin(&call, CALL_Testsome, 0, count);
    word result = FORWARD(call.next, count, requests, done, indices, batch.statuses);
    if (poll_end(&call, result, done))
        complete_some(&call, &batch, done, indices);
    return finish(&call, &batch, count, result);
}

/* Before the call, after which another thread's MPI_Wait may end the request. */
void before_cancel(struct call *call, word requests)
{
    struct request *request = call_note_handle(call, requests);
    if (request != NULL)
        request->is_cancelled = true;
}

void on_cancel(struct call *call)
{
    call_part(call, TRACE_CANCEL_ASKED, call->earlier_handle);
}

void before_request_is_freed(struct call *call, word requests)
{
    struct request *request = call_note_handle(call, requests);
    if (request != NULL)
        request_drop(request);
}

void on_request_freed(struct call *call)
{
    call_part(call, TRACE_COMPLETED, call->earlier_handle);
}
