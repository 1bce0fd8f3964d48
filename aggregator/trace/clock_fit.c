#include "aggregator/trace/clock_fit.h"

#include <math.h>

/* Twice what NTP will slew. */
#define MOST_DRIFT 1e-3
/* A drift must widen the corridor by this share of what it moves the clock over the run.
 * Otherwise two exchanges close in time would decide it. */
#define DRIFT_COST 0.01
#define TYPICAL_LATENCY_NS 2000.0
/* In a wide corridor, the clock may stay this share of the width from its tight side. */
#define TIGHT_SHARE 0.01
#define TIGHT_BOUNDS_FOR_A_SLOPE 8

/* The bound that binds under this drift, with the offset that it sets. `sign` is 1 for lower
 * bounds and -1 for upper ones. */
static struct clock_bound binding(const struct clock_bounds *side, double drift, int sign)
{
    struct clock_bound best = {.correction = -sign * INFINITY};
    for (const struct clock_bound *at = side->bounds; at < side->bounds + side->count; at++) {
        double offset = at->correction - drift * at->time;
        if (sign * offset > sign * best.correction)
            best = (struct clock_bound){at->time, offset, at->waited};
    }
    return best;
}

static double width_at(const struct clock_bounds *lower, const struct clock_bounds *upper,
                       double drift)
{
    return binding(upper, drift, -1).correction - binding(lower, drift, 1).correction;
}

/* The width of the corridor is concave in the drift, so thirds can be cut off. */
static double widest_drift(const struct clock_bounds *lower, const struct clock_bounds *upper,
                           double span)
{
    double from = -MOST_DRIFT, to = MOST_DRIFT;
    while (to - from > 1e-13) {
        double left = (2 * from + to) / 3, right = (from + 2 * to) / 3;
        if (width_at(lower, upper, left) - DRIFT_COST * span * fabs(left) <
            width_at(lower, upper, right) - DRIFT_COST * span * fabs(right))
            from = left;
        else
            to = right;
    }
    return from;
}

/* A call that lasted as long as the corridor is wide was waiting, and ended soon after its partner
 * came: the truth is near its bound. */
static bool is_tight(const struct clock_bound *bound, double width)
{
    return bound->waited > width / 2;
}

/* One bound at the mean time of the side's tight ones, if there are enough to show a slope. */
static bool centre_of_tight(const struct clock_bounds *side, double width,
                            struct clock_bounds *centre)
{
    size_t tight = 0;
    *centre = (struct clock_bounds){.count = 1};
    for (const struct clock_bound *at = side->bounds; at < side->bounds + side->count; at++) {
        if (is_tight(at, width))
            centre->bounds->time += (at->time - centre->bounds->time) / (double)++tight;
    }
    return tight >= TIGHT_BOUNDS_FOR_A_SLOPE;
}

/* The loose side of a corridor says little of the drift. In its place goes a point opposite the
 * middle of the tight side, so that the line which leaves most room lies along that side. */
static double best_drift(const struct clock_bounds *lower, const struct clock_bounds *upper,
                         double span)
{
    double drift = widest_drift(lower, upper, span), width = width_at(lower, upper, drift);
    struct clock_bounds lower_centre, upper_centre;
    bool lower_tight = centre_of_tight(lower, width, &lower_centre);
    bool upper_tight = centre_of_tight(upper, width, &upper_centre);
    if (lower_tight == upper_tight)
        return drift;
    double along = lower_tight ? widest_drift(lower, &lower_centre, span)
                               : widest_drift(&upper_centre, upper, span);
    return width_at(lower, upper, along) > width / 2 ? along : drift;
}

/* The middle is right only if delays are alike both ways. Where one node is always late, the
 * corridor is as wide as its lateness, and the middle would hide half of it. */
static double best_offset(struct clock_bound lower, struct clock_bound upper)
{
    double width = upper.correction - lower.correction;
    bool lower_tight = is_tight(&lower, width), upper_tight = is_tight(&upper, width);
    double middle = lower.correction + width / 2;
    if (width < 2 * TYPICAL_LATENCY_NS)
        return middle;
    if (lower_tight && upper_tight)
        return fabs(middle) < width / 4 ? 0 : middle;
    double least = lower.correction + TYPICAL_LATENCY_NS;
    double most = upper.correction - TYPICAL_LATENCY_NS;
    if (lower_tight)
        most = MIN(most, least + TIGHT_SHARE * width);
    if (upper_tight)
        least = MAX(least, most - TIGHT_SHARE * width);
    return CLAMP(0, least, most);
}

struct clock_line clock_fit(const struct clock_corridor *corridor, double span)
{
    double drift = best_drift(&corridor->lower, &corridor->upper, span);
    const struct clock_bound lower = binding(&corridor->lower, drift, 1);
    const struct clock_bound upper = binding(&corridor->upper, drift, -1);
    double doubt = fabs(upper.correction - lower.correction);
    if (is_tight(&lower, doubt) != is_tight(&upper, doubt))
        doubt = MIN(doubt, 2 * TYPICAL_LATENCY_NS + TIGHT_SHARE * doubt);
    return (struct clock_line){best_offset(lower, upper), drift, doubt};
}
