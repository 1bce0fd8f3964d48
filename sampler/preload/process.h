/* This process as a rank: its plan, and its file from the moment that it registers. */
#ifndef MPIPROF_PROCESS_H
#define MPIPROF_PROCESS_H

#include "common/clock.h"
#include "common/plan.h"
#include "sampler/preload/basics.h"

struct process {
    bool recording;  /* there is a rank file, and this is not a forked child */
    bool sampled;    /* calls go through the decoders */
    bool concurrent; /* calls may overlap, as those of several threads do */
    bool echoes;
    /* Sampled on the cycle counter, with no trace, echo or stand-in for an error handler. */
    bool is_plain;
    enum clock_kind clock;
    struct plan plan;
};

extern INTERNAL struct process process;

static inline uint64_t ticks_now(void)
{
    return clock_ticks(process.clock);
}

/* Makes the rank file and starts the collector, unless that is done. Returns false if this process
 * is not to record, or cannot; rank 0 then says why. */
bool process_register(void);

/* Notes this process's place in its world, and whether the plan chooses it. */
void process_set_rank(int32_t rank, int32_t size);

uint64_t process_cpu_ns(void);

#endif
