#include "sampler/preload/index.h"

#include <stdlib.h>

#define FIRST_BITS 9
#define MOST_BITS 18

static bool resize(struct index *index, unsigned bits)
{
    size_t size = (size_t)1 << bits;
    struct index grown = {calloc(size, sizeof *grown.slots), size - 1, index->count, 64 - bits};
    if (grown.slots == NULL)
        return false;
    for (size_t i = 0; index->slots != NULL && i <= index->mask; i++) {
        if (index->slots[i].value != 0)
            *index_slot(&grown, index->slots[i].key) = index->slots[i];
    }
    free(index->slots);
    *index = grown;
    return true;
}

bool index_init(struct index *index)
{
    *index = (struct index){0};
    return resize(index, FIRST_BITS);
}

bool index_put(struct index *index, struct index_key key, word value)
{
    if (index_get(index, key) == 0) {
        /* A sparse map makes the first probe nearly always the last. */
        unsigned bits = 64 - index->shift;
        bool has_room =
            index->count * 4 <= index->mask || (bits < MOST_BITS && resize(index, bits + 1));
        if (!has_room && index->count * 2 > index->mask)
            return false;
        index->count++;
    }
    *index_slot(index, key) = (struct index_slot){key, value};
    return true;
}

void index_remove(struct index *index, struct index_key key)
{
    struct index_slot *slots = index->slots;
    size_t mask = index->mask, hole = (size_t)(index_slot(index, key) - slots);
    if (slots[hole].value == 0)
        return;
    /* A search stops at the first empty slot, so entries that passed this one move back. */
    for (size_t at = (hole + 1) & mask; slots[at].value != 0; at = (at + 1) & mask) {
        if (((at - index_home(index, slots[at].key)) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole] = (struct index_slot){0};
    index->count--;
}
