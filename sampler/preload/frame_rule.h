/* How to step from one stack frame to its caller, read from this process's own .eh_frame tables.
 * Debian's libunwind keeps descriptors open and glibc's backtrace() is twenty times slower, so
 * the sampler reads the few rules that compilers emit by itself. */
#ifndef MPIPROF_FRAME_RULE_H
#define MPIPROF_FRAME_RULE_H

#include "sampler/preload/basics.h"

enum frame_flag {
    FRAME_STEPS = 1 << 0,      /* without it, this is the outermost frame or its rule is unknown */
    FRAME_FROM_FP = 1 << 1,    /* the CFA is an offset from the frame pointer, not the stack's */
    FRAME_REALIGNED = 1 << 2,  /* ... and is stored there; the saved frame pointer is at offset 0 */
    FRAME_IN_BINDING = 1 << 3, /* the code is an MPI's Fortran or C++ layer */
    FRAME_LOOKED_UP = 1 << 4,  /* always set, so that a packed rule is never 0 */
};

/* The CFA is the caller's stack pointer. Slots are in words from the CFA. */
union frame_rule {
    struct {
        int32_t cfa_offset;
        int16_t return_slot;
        int8_t fp_from_return; /* the saved frame pointer's slot minus return_slot; 0: not saved */
        uint8_t flags;
    };
    word packed;
};

/* The rule of the frame that `return_address` returns into. Takes the loader's lock. */
union frame_rule frame_rule_find(word return_address);

#endif
