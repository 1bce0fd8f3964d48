/* One thread's private hash map from a two-word key to a word. */
#ifndef MPIPROF_INDEX_H
#define MPIPROF_INDEX_H

#include <stddef.h>

#include "sampler/preload/basics.h"
#include "sampler/preload/hash.h"

/* What a key is for. Smaller kinds are call ids, and stand for that call's sites. */
enum index_kind {
    INDEX_FRAME_RULE = 1000,
    INDEX_STACK,
    INDEX_REGION,
    INDEX_COMM_VIEW,
    INDEX_COMM_USE,
    INDEX_PAIR,
    INDEX_SIZES,
    INDEX_DATATYPE,
};

struct index_key {
    uint64_t first, second;
};

struct index {
    struct index_slot {
        struct index_key key;
        word value; /* 0: the slot is empty */
    } * slots;
    size_t mask;
    size_t count;
    unsigned shift;
};

/* `first` is at most 54 bits wide, as user addresses are. */
static inline struct index_key index_key(uint32_t kind, uint64_t first, uint64_t second)
{
    return (struct index_key){first ^ ((uint64_t)kind << 54), second};
}

/* Returns false if there is no memory. */
bool index_init(struct index *index);

static inline size_t index_home(const struct index *index, struct index_key key)
{
    return ((key.first + (key.second << 20 | key.second >> 44)) * HASH_MULTIPLIER) >> index->shift;
}

/* The slot that holds `key`, or else the empty one where it would go. */
static inline struct index_slot *index_slot(const struct index *index, struct index_key key)
{
    for (size_t at = index_home(index, key);; at = (at + 1) & index->mask) {
        struct index_slot *slot = &index->slots[at];
        if (LIKELY(slot->key.first == key.first && slot->key.second == key.second) ||
            slot->value == 0)
            return slot;
    }
}

/* 0 if the key is absent. */
static inline word index_get(const struct index *index, struct index_key key)
{
    return index_slot(index, key)->value;
}

/* `value` is not 0. Returns false, and stores nothing, if the map is at its limit. */
bool index_put(struct index *index, struct index_key key, word value);

/* Does nothing if the key is absent. */
void index_remove(struct index *index, struct index_key key);

#endif
