/* From a thread's registers and a copy of its stack to the functions that it was in. */
#ifndef MPIPROF_UNWIND_H
#define MPIPROF_UNWIND_H

#include "sampler/collector/hotspots/address_space.h"

#define STACK_DEPTH_LIMIT 256

enum stack_end {
    STACK_WHOLE,
    STACK_IN_MPI,       /* a frame is MPI's, and the rest does not matter */
    STACK_COPY_ENDED,   /* a longer copy would have shown more */
    STACK_UNKNOWN_CODE, /* an address lies in no known mapping */
    STACK_BROKEN,       /* code without a usable rule, or more frames than the limit */
};

struct sampled_stack {
    enum stack_end end;
    unsigned depth; /* at least 1 unless STACK_IN_MPI */
    /* The innermost first. A caller's address lies inside its call instruction. Code in no file
     * has the address 0. The modules last as long as the address space. */
    struct bundle_location frames[STACK_DEPTH_LIMIT];
};

void unwind_stack(struct address_space *space, const struct thread_snapshot *snapshot,
                  struct sampled_stack *stack);

#endif
