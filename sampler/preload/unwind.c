#include "sampler/preload/unwind.h"

#include <pthread.h>

struct address_range unwind_stack_range(void)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct address_range){(word)start, size};
}

COLD union frame_rule unwind_learn_rule(struct index *rules, word address)
{
    union frame_rule rule = frame_rule_find(address);
    index_put(rules, index_key(INDEX_FRAME_RULE, address, 0), rule.packed);
    return rule;
}
