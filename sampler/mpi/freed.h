/* The handles of one kind that the program freed last. MPI lets a call finish after another thread
 * freed its communicator or datatype, and the sampler, which asks about a handle only once the
 * call has succeeded, must not pass that one to MPI. The caller provides the lock. */
#ifndef MPIPROF_FREED_H
#define MPIPROF_FREED_H

#include "sampler/preload/process.h"

#define FREED_HANDLES 32

struct freed_handles {
    uint64_t count;
    struct freed_handle {
        word handle;
        uint64_t when;
        void *meaning;
    } last[FREED_HANDLES];
};

/* Call it before MPI frees `handle`. Returns the meaning of the entry that made way, or NULL. */
static inline void *freed_add(struct freed_handles *freed, word handle, void *meaning)
{
    struct freed_handle *entry = &freed->last[freed->count++ % FREED_HANDLES];
    void *oldest = entry->meaning;
    *entry = (struct freed_handle){handle, ticks_now(), meaning};
    return oldest;
}

/* The first time that `handle` was freed after a call began at `start`, or NULL. */
static inline const struct freed_handle *freed_since(const struct freed_handles *freed, word handle,
                                                     uint64_t start)
{
    for (uint64_t i = 0; i < FREED_HANDLES; i++) {
        const struct freed_handle *entry = &freed->last[(freed->count + i) % FREED_HANDLES];
        if (entry->handle == handle && entry->when >= start)
            return entry;
    }
    return NULL;
}

#endif
