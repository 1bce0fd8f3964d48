#include "sampler/mpi/completion.h"

#include "sampler/preload/arena.h"

COLD word batch_find_memory(struct thread *thread, size_t bytes, bool is_nested)
{
    /* The outer call may be using the thread's. */
    void *memory = is_nested ? malloc(bytes) : thread_scratch(thread, bytes);
    if (memory == NULL)
        arena_flag(RANK_BYTES_MISSING);
    return (word)memory;
}

static struct request *request_at(const struct batch *batch, size_t i)
{
    return i < batch->count ? request_find(handle_at(batch->copy, i), batch->moment) : NULL;
}

static void follow_statuses(struct call *call, const struct batch *batch, word done, word indices)
{
    int statuses = done != 0 ? *(const int *)done : (int)batch->count;
    for (int k = 0; k < statuses; k++) {
        size_t i = (size_t)(indices != 0 ? ((const int *)indices)[k] : k);
        int error = status_error(batch_status(batch, (size_t)k));
        struct request *request = request_at(batch, i);
        if (error == 0)
            complete_one(call, batch, i, (size_t)k);
        else if (request != NULL && abi_error_class(error) != abi.error_pending)
            request_abandon(request);
    }
}

COLD struct trace_event *batch_fail(struct thread *thread, struct trace_event *event,
                                    const struct batch *batch, word done, word indices, int result)
{
    struct call call = {.thread = thread, .event = event};
    bool statuses_tell = batch->count != 0 && batch->status_count == STATUS_FOR_EACH &&
                         abi_error_class(result) == abi.error_in_status;
    if (statuses_tell)
        follow_statuses(&call, batch, done, indices);
    for (size_t i = 0; i < batch->count; i++) {
        struct request *request = request_at(batch, i);
        if (request == NULL)
            continue;
        if (handle_at(batch->requests, i) != handle_at(batch->copy, i))
            request_drop(request);
        else if (request->is_persistent && !statuses_tell)
            request_abandon(request);
    }
    return call.event;
}

bool request_take_over(struct request *request, struct thread *thread)
{
    const struct site *site = request->site;
    /* What began outside a pause counts, and what began in one does not. */
    if (site->owner->muted)
        thread = thread_muted_twin(thread);
    else if (thread->muted && thread->twin != NULL)
        thread = thread->twin;
    if (thread == NULL)
        return false;
    request->site = site->owner->muted ? site_for(thread, site->call, 0, 0)
                                       : site_for(thread, site->call, site->address, site->context);
    if (request->use != NULL)
        request->use = comm_use_for(thread, request->comm);
    return true;
}
