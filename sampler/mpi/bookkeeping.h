/* What every rank, watched or sampled, does around the calls that calls.table marks `keep`. */
#ifndef MPIPROF_BOOKKEEPING_H
#define MPIPROF_BOOKKEEPING_H

#include "sampler/preload/thread.h"

/* Where some of a call's arguments are; -1 if it has no such one. */
struct call_shape {
    uint8_t parameters;
    int8_t peer, comm, made, request;
    bool keeps;
};

/* Also for a call that is `nested` in another, as from a callback: it may free a handle too. */
void bookkeeping_before(struct thread *thread, uint32_t id, const word *arguments, bool nested);

/* After the call succeeded. `function` is the one that ran it. */
void bookkeeping_after(struct thread *thread, uint32_t id, const struct call_shape *shape,
                       const word *arguments, word function);

#endif
