/* Arithmetic on figures with 95% intervals. */
#ifndef MPIPROF_ESTIMATE_H
#define MPIPROF_ESTIMATE_H

#include <math.h>

#include "aggregator/model.h"

#define Z95 1.959964
#define NOT_MEASURED ((struct estimate){NAN, NAN, NAN})

static inline struct estimate exactly(double value)
{
    return (struct estimate){value, value, value};
}

/* Of a share that was found by `looks` looks. It is not 0 if all of them agreed. */
static inline double share_variance(double share, double looks)
{
    double softened = (share * looks + 2) / (looks + 4);
    return softened * (1 - softened) / looks;
}

/* A normal interval, of a figure that cannot be negative. */
struct estimate estimate_with_variance(double value, double variance);

/* Of two figures whose errors are independent. */
struct estimate estimate_sum(struct estimate a, struct estimate b);

/* `factor` must not be negative. */
struct estimate estimate_scaled(struct estimate estimate, double factor);

struct estimate estimate_clamped(struct estimate estimate, double low, double high);

/* The z that the largest of `count` standard normal values exceeds with a chance of 2.5%. */
double z_of_largest(double count);

/* Student's t for a two-sided 95%, with at least 1 degree of freedom. */
double t95(double freedom);

/* Sums over the draws of a random sample, of a figure y and of an x that is known for all ranks. */
struct ratio_sums {
    double draws;
    double x, y, xx, xy, yy;
};

/* The variance of one draw around the sample's ratio y / x. */
double ratio_residual_variance(const struct ratio_sums *sums);

/* The interval around `value`, an estimate of y over the ranks outside the sample, whose x add up
 * to `rest_x`. `unseen` is how much of the value only the sample vouches for. Needs 2 draws. */
struct estimate ratio_interval(const struct ratio_sums *sums, double rest_x, double value,
                               double residual_variance, double unseen);

/* The ratio estimate of y over the ranks outside the sample. Not measured below 2 draws. */
struct estimate ratio_estimate(const struct ratio_sums *sums, double rest_x);

#endif
