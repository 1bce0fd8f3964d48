#include "aggregator/statistics/time_tally.h"

#include "aggregator/process.h"
#include "aggregator/timings.h"

static void close_draw(struct time_tally *tally)
{
    double x = tally->open_draw.x, y = tally->open_draw.y, z = tally->open_draw.z;
    if (x == 0)
        return;
    tally->drawn.draws++;
    tally->drawn.x += x;
    tally->drawn.y += y;
    tally->drawn.xx += x * x;
    tally->drawn.xy += x * y;
    tally->drawn.yy += y * y;
    tally->z += z;
    tally->zz += z * z;
    tally->xz += x * z;
    tally->yz += y * z;
    tally->open_draw.x = tally->open_draw.y = tally->open_draw.z = 0;
}

void time_tally_add_timed(struct time_tally *tally, const struct rank *rank, double x,
                          double seconds, double looked)
{
    tally->measured += seconds;
    if (rank->timings == NULL || rank->timings->draw == NOT_DRAWN)
        return;
    if (rank->timings->draw != tally->open_draw.id)
        close_draw(tally);
    tally->open_draw.id = rank->timings->draw;
    tally->open_draw.x += x;
    tally->open_draw.y += seconds;
    tally->open_draw.z += isnan(looked) ? seconds : looked;
}

void time_tally_add_watched(struct time_tally *tally, const struct rank *rank, double x,
                            double looked)
{
    double limit = rank->seconds * MAX(rank->process->lanes, 1);
    if (isnan(looked)) {
        tally->unseen.x += x;
        tally->unseen.limit += limit;
        return;
    }
    double noise = share_variance(looked / rank->seconds, rank->looks.effective) * rank->seconds *
                   rank->seconds * rank->run->look_bias.dispersion;
    tally->seen.ranks++;
    tally->seen.x += x;
    tally->seen.z += looked;
    tally->seen.xx += x * x;
    tally->seen.xz += x * looked;
    tally->seen.zz += looked * looked;
    tally->seen.limit += limit;
    tally->seen.noise += noise;
    tally->seen.shared_noise += noise * rank->process->peers_on_node;
    tally->seen.sensitivity += looked * (1 - rank->looks.share);
}

static struct estimate rest_by_looks(const struct time_tally *tally, const struct look_bias *bias)
{
    if (tally->seen.x == 0)
        return NOT_MEASURED;
    double variance = tally->seen.shared_noise + pow(tally->seen.sensitivity, 2) * bias->variance;
    double guess = MIN(tally->unseen.x * tally->seen.z / tally->seen.x, tally->unseen.limit);
    return estimate_sum(estimate_with_variance(tally->seen.z, variance),
                        (struct estimate){guess, 0, tally->unseen.limit});
}

/* The share of the watched ranks' departure from `ratio` that is more than the looks' noise. */
static double trust_in_looks(const struct time_tally *tally, double ratio)
{
    double squares = tally->seen.zz - 2 * ratio * tally->seen.xz + ratio * ratio * tally->seen.xx;
    return squares > tally->seen.noise ? 1 - tally->seen.noise / squares : 0;
}

/* A regression estimator: the looks count as far as they are trusted, and the sample gives the
 * ratio for what is left. With like ranks that is the plain ratio estimator; with odd ones it is
 * the looks, corrected by the sample. */
static struct estimate rest_by_sample(const struct time_tally *tally)
{
    if (tally->drawn.draws < 2)
        return NOT_MEASURED;
    double ratio = tally->drawn.y / tally->drawn.x, trust = trust_in_looks(tally, ratio);
    struct ratio_sums left = tally->drawn;
    left.y -= trust * tally->z;
    left.xy -= trust * tally->xz;
    left.yy -= trust * (2 * tally->yz - trust * tally->zz);

    double rest_x = tally->seen.x + tally->unseen.x;
    double value = left.y / left.x * rest_x + trust * (tally->seen.z + ratio * tally->unseen.x);
    double residual = ratio_residual_variance(&left);
    if (trust > 0)
        residual = MAX(residual, trust * tally->seen.noise / tally->seen.ranks);
    /* An odd rank can hide from the looks only within their noise. */
    double hidden = MIN(ratio * tally->seen.x, sqrt(tally->seen.noise * tally->seen.ranks));
    return ratio_interval(&left, rest_x, value, residual, hidden + ratio * tally->unseen.x);
}

struct estimate time_tally_rest(struct time_tally *tally, const struct look_bias *bias,
                                enum time_basis *basis)
{
    close_draw(tally);
    if (tally->seen.x + tally->unseen.x == 0) {
        *basis = BASIS_TIMED;
        return exactly(0);
    }
    struct estimate by_sample = rest_by_sample(tally), by_looks = rest_by_looks(tally, bias);
    bool looks_win =
        isnan(by_sample.value) || by_looks.high - by_looks.low < by_sample.high - by_sample.low;
    struct estimate rest = looks_win ? by_looks : by_sample;
    *basis = isnan(rest.value) ? BASIS_NONE : looks_win ? BASIS_LOOKS : BASIS_SAMPLE;
    return estimate_clamped(rest, 0, tally->seen.limit + tally->unseen.limit);
}
