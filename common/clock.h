/* The ticks in which ranks record time, and the anchors that turn them into seconds. */
#ifndef MPIPROF_CLOCK_H
#define MPIPROF_CLOCK_H

#include <stdint.h>

enum clock_kind {
    CLOCK_KIND_MONOTONIC = 0, /* CLOCK_MONOTONIC, in nanoseconds */
    CLOCK_KIND_CYCLES = 1,    /* the TSC, or Arm's virtual counter */
};

/* One instant on three clocks. Two anchors of one boot give the tick rate. */
struct clock_anchor {
    uint64_t ticks;
    uint64_t monotonic_ns;
    uint64_t realtime_ns;
};

/* The cycle counter if the kernel itself still trusts it as a clock. Reads one sysfs file. */
enum clock_kind clock_choose(void);

struct clock_anchor clock_anchor_take(enum clock_kind kind);

uint64_t clock_monotonic_ns(void);

static inline uint64_t clock_ticks(enum clock_kind kind)
{
    if (__builtin_expect(kind == CLOCK_KIND_CYCLES, 1)) {
#if defined(__x86_64__)
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
#endif
    }
    return clock_monotonic_ns();
}

#endif
