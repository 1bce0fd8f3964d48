#include "sampler/preload/stacks.h"

#include <string.h>

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_STACKS 8192

static COLD row_ref add_stack(struct thread *thread, struct index_key key, const word *addresses,
                              size_t depth)
{
    struct stack_row *row = thread_row(thread, sizeof *row + depth * sizeof *addresses,
                                       &thread->stacks, MOST_STACKS, RANK_STACKS_FULL);
    if (row == NULL)
        return 0;
    row->depth = depth;
    memcpy(row->addresses, addresses, depth * sizeof *addresses);
    for (size_t i = 0; i < depth; i++)
        module_row_for(addresses[i]);
    index_put(&thread->index, key, row_publish(row, ROW_STACK));
    return row_ref_of(row);
}

void stacks_enter(struct thread *thread, struct frame frame)
{
    if (UNLIKELY(thread->stack.size == 0)) {
        thread->stack = unwind_stack_range();
        thread->stack.size += thread->stack.size == 0; /* so that a failure is not repeated */
    }
    word addresses[PLAN_MAX_BACKTRACE_DEPTH];
    size_t depth = unwind_collect(&thread->index, thread->stack, frame, addresses,
                                  process.plan.backtrace_depth);
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++)
        hash = hash_number(hash, addresses[i]);
    struct index_key key = index_key(INDEX_STACK, depth, hash);
    row_ref stack = (row_ref)index_get(&thread->index, key);
    if (UNLIKELY(stack == 0))
        stack = add_stack(thread, key, addresses, depth);
    thread->context = (uint64_t)thread->lane->region << 32 | stack;
}
