/* How fast the node's threads are sampled. The rate falls when the samples cost the collector more
 * than it may spend, or when rings come close to overflowing, and rises again afterwards. */
#ifndef MPIPROF_THROTTLE_H
#define MPIPROF_THROTTLE_H

#include <stdbool.h>
#include <stdint.h>

/* Start from throttle_initial(). */
struct throttle {
    double affordable_hz; /* for each thread, at a default rate */
    double relief;        /* at least 1: divides any rate, also one that the user gave */
    unsigned most_processes;
    uint64_t window_start_ns;
    double window_cost_ns;
    double credit_ns; /* unspent allowance, which pays for one-time work such as opening files */
    bool window_crowded;
};

struct throttle throttle_initial(uint64_t now_ns);

/* What one round over all rings was like. */
struct throttle_round {
    uint64_t now_ns, cost_ns;
    bool crowded;         /* a ring was nearly full */
    double allowed_share; /* of one core */
    double default_hz;    /* the highest rate that is not the user's own, or 0 */
    unsigned processes;
};

void throttle_update(struct throttle *throttle, const struct throttle_round *round);

/* The rate for a plan's `hz`. Only a default is lowered to keep the budget. */
double throttle_rate(const struct throttle *throttle, double hz, bool hz_given);

#endif
