#include "sampler/preload/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_STACKS 8192

/* A thread keeps the trails of its last walks: a few for each hash of where they start. */
#define TRAIL_SET_BITS 5
#define TRAILS_A_SET 4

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

static __attribute__((noinline)) row_ref walk(struct thread *thread, struct frame frame,
                                              struct trail *trail)
{
    word addresses[PLAN_MAX_BACKTRACE_DEPTH];
    size_t depth = unwind_collect(&thread->index, thread->stack, frame, addresses,
                                  process.plan.backtrace_depth, trail);
    uint64_t hash = 0;
    for (size_t i = 0; i < depth; i++)
        hash = hash_number(hash, addresses[i]);
    struct index_key key = index_key(INDEX_STACK, depth, hash);
    row_ref stack = (row_ref)index_get(&thread->index, key);
    return trail->meaning = LIKELY(stack != 0) ? stack : add_stack(thread, key, addresses, depth);
}

static row_ref stack_from(struct thread *thread, struct frame frame)
{
    size_t size = trail_size(process.plan.backtrace_depth);
    char *set = (char *)thread->trails +
                hash_place(frame.address + frame.sp, TRAIL_SET_BITS) * TRAILS_A_SET * size;
    for (size_t way = 0; way < TRAILS_A_SET; way++) {
        struct trail *trail = (struct trail *)(set + way * size);
        if (trail_holds(trail, frame))
            return trail->meaning;
        if (trail->start.address == 0)
            return walk(thread, frame, trail);
    }
    /* At random, so that a cycle of stacks that is longer than a set does not miss every time. */
    size_t way = hash_number(0, ++thread->random) % TRAILS_A_SET;
    return walk(thread, frame, (struct trail *)(set + way * size));
}

/* A lane's earlier thread had another stack. */
static COLD void meet_stack(struct thread *thread)
{
    thread->stack = unwind_stack_range();
    free(thread->trails);
    thread->trails =
        calloc(TRAILS_A_SET << TRAIL_SET_BITS, trail_size(process.plan.backtrace_depth));
    if (thread->trails == NULL)
        arena_flag(RANK_STACKS_FULL);
}

void stacks_enter(struct thread *thread, struct frame frame)
{
    if (UNLIKELY(thread->stack.size == 0))
        meet_stack(thread);
    row_ref stack = LIKELY(thread->trails != NULL) ? stack_from(thread, frame) : 0;
    thread->context = (uint64_t)thread->lane->region << 32 | stack;
}
