#include "sampler/preload/unwind.h"

#include <pthread.h>

uint64_t unwind_shortcuts[1 << SHORTCUT_BITS];

static struct address_range ask_for_stack(void)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    /* Never empty, so that a failure is not repeated. */
    return (struct address_range){(word)start, size + (size == 0)};
}

struct address_range unwind_stack_range(void)
{
    static THREAD_LOCAL struct address_range stack;
    if (stack.size == 0)
        stack = ask_for_stack();
    return stack;
}

bool unwind_record_is_dead(struct index *rules, struct frame frame, const word *record)
{
    struct address_range stack = unwind_stack_range();
    if (!range_holds(stack, frame.sp) || !range_holds(stack, (word)record))
        return false;
    while (frame.sp <= (word)record) {
        if (!unwind_step(&frame, unwind_rule(rules, frame.address), stack.start + stack.size, NULL))
            return false;
    }
    return frame.address != address_without_signature(record[1]);
}

COLD union frame_rule unwind_learn_rule(struct index *rules, word address)
{
    union frame_rule rule = frame_rule_find(address);
    int32_t return_slot = rule.cfa_offset / (int32_t)sizeof(word) + rule.return_slot;
    if (rule.flags == (FRAME_LOOKED_UP | FRAME_IN_BINDING | FRAME_STEPS) && address >> 48 == 0 &&
        rule.cfa_offset % 16 == 0 && rule.cfa_offset / 16 <= 0xff && return_slot >= 0 &&
        return_slot <= 0xff)
        POKE(*shortcut_for(address),
             address << 16 | (word)rule.cfa_offset / 16 << 8 | (word)return_slot);
    index_put(rules, index_key(INDEX_FRAME_RULE, address, 0), rule.packed);
    return rule;
}
