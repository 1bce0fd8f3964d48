/* How fast the node's threads are sampled. The rate falls when the samples cost the collector more
 * than it may spend, or when rings come close to overflowing, and rises again afterwards. */
#ifndef MPIPROF_PACE_H
#define MPIPROF_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* Start from pace_initial(). */
struct pace {
    double affordable_hz; /* for each thread, at a default rate */
    double relief;        /* at least 1: divides any rate, also one that the user gave */
    unsigned most_processes;
    uint64_t window_start_ns;
    double window_cost_ns;
    double credit_ns; /* unspent allowance, which pays for one-time work such as opening files */
    bool window_crowded;
};

struct pace pace_initial(uint64_t now_ns);

/* What one round over all rings was like. */
struct pace_round {
    uint64_t now_ns, cost_ns;
    bool crowded;         /* a ring was nearly full */
    double allowed_share; /* of one core */
    double default_hz;    /* the highest rate that is not the user's own, or 0 */
    unsigned processes;
};

void pace_update(struct pace *pace, const struct pace_round *round);

/* The rate for a plan's `hz`. Only a default is lowered to keep the budget. */
double pace_rate(const struct pace *pace, double hz, bool hz_given);

#endif
