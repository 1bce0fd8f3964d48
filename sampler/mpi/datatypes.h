/* The sizes of datatypes, cached in each thread until any datatype is freed. */
#ifndef MPIPROF_DATATYPES_H
#define MPIPROF_DATATYPES_H

#include "sampler/mpi/abi.h"
#include "sampler/preload/thread.h"

extern INTERNAL uint32_t datatype_epoch;

void datatype_learn(struct thread *thread, struct cached_type *cached, word handle,
                    uint64_t call_start);

/* Only for a datatype that MPI has just accepted as significant: another may be anything. */
static inline const struct cached_type *datatype_of(struct thread *thread, word argument,
                                                    uint64_t call_start)
{
    word handle = handle_of(argument);
    struct cached_type *cached = &thread->types[hash_place(handle, TYPE_CACHE_BITS)];
    if (UNLIKELY(cached->handle != handle) || UNLIKELY(cached->epoch != PEEK(datatype_epoch)))
        datatype_learn(thread, cached, handle, call_start);
    return cached;
}

/* Call it before a datatype is freed: its handle may come back with another size. */
void datatypes_forget(word handle);

#endif
