/* The hooks of calls.table for one-sided communication. Bytes are counted at the origin. */
#ifndef MPIPROF_ONE_SIDED_H
#define MPIPROF_ONE_SIDED_H

#include "sampler/mpi/buffer.h"
#include "sampler/mpi/call.h"

static inline void on_put(struct call *call, word count, word type, word target)
{
    if ((int)target != abi.proc_null)
        call_transfers(call, call_bytes(call, count, type), 0);
}

static inline void on_get(struct call *call, word count, word type, word target)
{
    if ((int)target != abi.proc_null)
        call_transfers(call, 0, call_bytes(call, count, type));
}

static inline void on_fetch(struct call *call, const struct buffer *origin,
                            const struct buffer *result, word target, word operation)
{
    if ((int)target == abi.proc_null)
        return;
    uint64_t sent =
        handle_of(operation) == abi.no_op ? 0 : call_bytes(call, origin->counts, origin->types);
    call_transfers(call, sent, call_bytes(call, result->counts, result->types));
}

#endif
