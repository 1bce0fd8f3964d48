/* The handles of one kind that the program freed last. MPI lets a call finish after another thread
 * freed its communicator or datatype, and the sampler, which asks about a handle only once the
 * call has succeeded, must not pass that one to MPI. The caller provides the lock. */
#ifndef MPIPROF_FREED_H
#define MPIPROF_FREED_H

#include "sampler/preload/hash.h"
#include "sampler/preload/process.h"

#define FREED_HANDLES 32
#define FORGOTTEN_BITS 9

struct freed_handles {
    uint64_t count;
    struct freed_handle {
        word handle;
        uint64_t when;
        void *meaning;
    } last[FREED_HANDLES];
    /* By a hash of the handle: when the last of those that made way was freed. */
    uint64_t forgotten[1 << FORGOTTEN_BITS];
};

/* Call it before MPI frees `handle`. Returns the meaning of the entry that made way, or NULL. */
static inline void *freed_add(struct freed_handles *freed, word handle, void *meaning)
{
    struct freed_handle *entry = &freed->last[freed->count++ % FREED_HANDLES], oldest = *entry;
    if (oldest.handle != 0)
        freed->forgotten[hash_place(oldest.handle, FORGOTTEN_BITS)] = oldest.when;
    *entry = (struct freed_handle){handle, ticks_now(), meaning};
    return oldest.meaning;
}

/* False if `handle` has surely not been freed since a call began at `start`. Otherwise sets
 * `meaning` to what it stood for in that call, or to NULL if that is forgotten. */
static inline bool freed_since(const struct freed_handles *freed, word handle, uint64_t start,
                               void **meaning)
{
    *meaning = NULL;
    if (freed->forgotten[hash_place(handle, FORGOTTEN_BITS)] >= start)
        return true;
    for (uint64_t i = 0; i < FREED_HANDLES; i++) {
        const struct freed_handle *entry = &freed->last[(freed->count + i) % FREED_HANDLES];
        if (entry->handle == handle && entry->when >= start) {
            *meaning = entry->meaning;
            return true;
        }
    }
    return false;
}

#endif
