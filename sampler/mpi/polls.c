#include "sampler/mpi/polls.h"

struct poll_timing poll_timing;

void polls_calibrate(double rate)
{
    poll_timing.slow = (uint64_t)(SLOW_POLL_NS * rate) + 1;
    /* A mean, because some counters move in steps longer than a reading takes. */
    enum {
        READINGS = 16
    };
    poll_timing.overhead = UINT64_MAX;
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t first = ticks_now(), last = first;
        for (int i = 0; i < READINGS; i++)
            last = ticks_now();
        if ((last - first) / READINGS < poll_timing.overhead)
            poll_timing.overhead = (last - first) / READINGS;
    }
}

uint32_t polls_until_sample(uint64_t *random)
{
    for (uint32_t passed = 0;; passed += 64) {
        /* A bit for each of the next 64 polls; each round halves its chance. */
        uint64_t drawn = UINT64_MAX;
        for (int round = 0; round < POLL_STRIDE_BITS; round++)
            drawn &= hash_number(hash_number(0, ++*random), 0);
        if (drawn != 0)
            return passed + (uint32_t)__builtin_ctzll(drawn);
    }
}
