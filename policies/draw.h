/* Seeded draws that come out the same on every node. */
#ifndef MPIPROF_DRAW_H
#define MPIPROF_DRAW_H

#include "common/plan.h"

/* The finaliser of SplitMix64. */
static inline uint64_t draw_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* A well-mixed 64-bit function of two numbers. */
static inline uint64_t draw_hash(uint64_t seed, uint64_t index)
{
    return draw_mix(draw_mix(seed) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Whether a job is among a `share` of SHARE_WHOLE of all jobs. A larger share keeps it. */
static inline bool share_draws_job(uint64_t share, uint64_t job_id)
{
    return (uint64_t)((unsigned __int128)draw_hash(0, job_id) * SHARE_WHOLE >> 64) < share;
}

#endif
