/* Estimates a time over a set of ranks from both sources: the timed sample, which is precise but
 * may miss odd ranks, and the looks, which see every rank but are noisy. */
#ifndef MPIPROF_TIME_TALLY_H
#define MPIPROF_TIME_TALLY_H

#include "aggregator/statistics/estimate.h"

/* Starts as zeros. x is what the time should grow with, y the timed seconds, z the looked ones. */
struct time_tally {
    double measured, measured_variance;

    struct ratio_sums drawn;
    double z, zz, xz, yz;
    struct {
        int64_t id;
        double x, y, z;
    } open_draw;

    /* The ranks that were not timed, with looks and without. */
    struct {
        double ranks, x, z, xx, xz, zz, limit;
        double noise;        /* the sum of their variances */
        double shared_noise; /* the variance of their sum, if a node's ranks move together */
        double sensitivity;  /* of their sum to the log odds of the looks' bias */
    } seen;
    struct {
        double x, limit;
    } unseen;
};

enum time_basis {
    BASIS_NONE,
    BASIS_TIMED,
    BASIS_SAMPLE,
    BASIS_LOOKS,
};

/* Add ranks in ascending order. `looked` is NAN for a rank without looks. */
void time_tally_add_timed(struct time_tally *tally, const struct rank *rank, double x,
                          double seconds, double looked);
void time_tally_add_watched(struct time_tally *tally, const struct rank *rank, double x,
                            double looked);

/* The time of the watched ranks. Call it once, after the last rank. */
struct estimate time_tally_rest(struct time_tally *tally, const struct look_bias *bias,
                                enum time_basis *basis);

#endif
