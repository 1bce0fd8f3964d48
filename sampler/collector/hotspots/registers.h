/* The processor's registers, by their DWARF numbers, and where perf_event reports them. */
#ifndef MPIPROF_REGISTERS_H
#define MPIPROF_REGISTERS_H

#include <stdint.h>

#if defined(__x86_64__)

enum {
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
};
/* Callee-saved registers on which frames are based: rbp, and rbx where the stack is realigned. */
#define FRAME_REGISTERS 6, 3
#define PERF_REGISTER_MASK 0xff01ffULL
/* The DWARF number of each register in that mask, in the order of its bits. */
#define PERF_REGISTER_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15
#define CODE_ADDRESS_MASK UINT64_MAX

#elif defined(__aarch64__)

enum {
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT = 33,
};
#define LINK_REGISTER 30
#define FRAME_POINTER 29
#define BASE_POINTER 19
#define FRAME_REGISTERS FRAME_POINTER, BASE_POINTER
#define PERF_REGISTER_MASK 0x1ffffffffULL
#define PERF_REGISTER_ORDER                                                                        \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31, 32
/* Pointer authentication signs a return address in the bits above these. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)

#else
#error "CPU samples need the registers of this processor"
#endif

#define FRAME_REGISTER_COUNT 2

/* What a thread was doing at one instant. */
struct thread_snapshot {
    uint64_t registers[REGISTER_COUNT];
    const uint8_t *stack; /* a copy, from the stack pointer up */
    uint64_t stack_bytes;
};

#endif
