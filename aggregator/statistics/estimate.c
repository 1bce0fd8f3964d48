#include "aggregator/statistics/estimate.h"

struct estimate estimate_with_variance(double value, double variance)
{
    double margin = Z95 * sqrt(variance);
    return (struct estimate){value, MAX(0, value - margin), value + margin};
}

struct estimate estimate_sum(struct estimate a, struct estimate b)
{
    double value = a.value + b.value;
    return (struct estimate){value, value - hypot(a.value - a.low, b.value - b.low),
                             value + hypot(a.high - a.value, b.high - b.value)};
}

struct estimate estimate_scaled(struct estimate estimate, double factor)
{
    return (struct estimate){estimate.value * factor, estimate.low * factor,
                             estimate.high * factor};
}

struct estimate estimate_clamped(struct estimate estimate, double low, double high)
{
    return (struct estimate){CLAMP(estimate.value, low, high), CLAMP(estimate.low, low, high),
                             CLAMP(estimate.high, low, high)};
}

double z_of_largest(double count)
{
    double low = 0, high = 10;
    while (high - low > 1e-3) {
        double z = (low + high) / 2;
        *(count * erfc(z / M_SQRT2) > 0.05 ? &low : &high) = z;
    }
    return high;
}

/* From 5 on, by its expansion around the normal quantile. */
double t95(double freedom)
{
    static const double few[] = {12.706, 4.303, 3.182, 2.776};
    if (freedom < 5)
        return few[(int)freedom - 1];
    return Z95 + 2.372 / freedom + 2.823 / pow(freedom, 2) + 2.556 / pow(freedom, 3);
}

double ratio_residual_variance(const struct ratio_sums *sums)
{
    double ratio = sums->y / sums->x;
    double squares = sums->yy - 2 * ratio * sums->xy + ratio * ratio * sums->xx;
    return MAX(0, squares) / (sums->draws - 1);
}

struct estimate ratio_interval(const struct ratio_sums *sums, double rest_x, double value,
                               double residual_variance, double unseen)
{
    double rest_draws = rest_x / sums->x * sums->draws;
    double variance = residual_variance * rest_draws * (1 + rest_draws / sums->draws);
    /* A sample in which all agree does not show that all ranks do. Allow for as much as one more
     * draw of twice the mean would change. */
    variance += pow(unseen / sums->draws, 2);
    /* Widely spread figures have a long tail, which makes their variance itself less certain. */
    double spread = fmin(1, residual_variance / pow(value / rest_draws, 2));
    double freedom = MAX((sums->draws - 1) / (1 + 4 * spread), MIN(sums->draws - 1, 5));
    double margin = t95(freedom) * sqrt(variance);
    if (value <= 0)
        return (struct estimate){0, 0, margin};
    /* Times and sizes are skewed upwards, and a sample tends to miss the few large ones. This is
     * Johnson's correction, for the skewness that a log-normal figure of this spread has. */
    double stretch = 1 + margin / value;
    return (struct estimate){value, value - margin / stretch, value + margin * stretch};
}

struct estimate ratio_estimate(const struct ratio_sums *sums, double rest_x)
{
    if (sums->draws < 2 || sums->x <= 0)
        return NOT_MEASURED;
    double value = sums->y / sums->x * rest_x;
    return ratio_interval(sums, rest_x, value, ratio_residual_variance(sums), value);
}
