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

COLD void batch_drop_freed(word requests, word copy, size_t count, uint64_t moment)
{
    for (size_t i = 0; i < count; i++) {
        word handle = handle_at(copy, i);
        struct request *request =
            handle_at(requests, i) == handle ? NULL : request_find(handle, moment);
        if (request != NULL)
            request_drop(request);
    }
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
