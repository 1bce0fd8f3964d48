#include "aggregator/statistics/rank_time.h"

#include "aggregator/process.h"
#include "aggregator/statistics/estimate.h"
#include "aggregator/timings.h"

/* How large the bias may be when no timed rank shows it, as a standard deviation of the log odds.
 * A look is late when the collector had to wait for a core, and it tends to get one when a rank
 * yields inside MPI. */
#define PUNCTUAL_BIAS 0.02
#define LATE_BIAS 0.5
#define MAX_BIAS 6.0

static double with_odds_times(double share, double factor)
{
    return factor * share / (factor * share + 1 - share);
}

double unbiased_share(const struct look_bias *bias, double share)
{
    return with_odds_times(share, exp(-bias->log_odds));
}

/* Wilson's interval, for as many looks as would give that variance. A share that was read low has
 * a small standard error, and a symmetric interval would not reach up to the truth. */
struct estimate rank_mpi_seconds(const struct rank *rank, double z)
{
    double seconds = rank->seconds, value = rank->mpi_seconds;
    double centre = value, margin = z * sqrt(rank->mpi_variance);
    if (rank->process->noise_variance > 0 && rank->looks.count > 0) {
        double share = value / seconds, looks = rank->looks.effective;
        looks *= share_variance(share, looks) * seconds * seconds / rank->mpi_variance;
        centre = seconds * (share * looks + z * z / 2) / (looks + z * z);
        margin = seconds * z * sqrt(share * (1 - share) * looks + z * z / 4) / (looks + z * z);
    }
    return estimate_clamped(
        (struct estimate){value, MIN(value, centre - margin), MAX(value, centre + margin)}, 0,
        seconds);
}

static const struct call_info *call_of(const struct rank *rank, const struct rank_call *call)
{
    return rank->run->job->calls[call->call];
}

static bool makes_calls(const struct rank *rank)
{
    for (guint i = 0; i < rank->call_count; i++) {
        if (call_of(rank, &rank->calls[i])->family != FAMILY_STARTUP)
            return true;
    }
    return false;
}

/* Whether the sum of its calls' times is its time in MPI. */
static bool is_timed(const struct rank *rank)
{
    bool overlaps = (rank->flags & RANK_THREADED) != 0 && rank->process->lanes > 1;
    return rank->timings != NULL && !overlaps && (rank->flags & RANK_LANES_FULL) == 0;
}

static void add_up_sites(struct rank *rank)
{
    rank->mpi_seconds = 0;
    for (guint i = 0; i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        rank->mpi_seconds += site->figures.of[FIGURE_SECONDS];
        rank->mpi_variance += site->figures.seconds_variance;
    }
    if (is_timed(rank))
        rank->mpi_seconds = MIN(rank->mpi_seconds, rank->seconds);
}

/* The looks at the timed ranks, beside what a given bias would make of their timed shares. */
struct comparison {
    double looks;
    double excess;         /* looks that found a rank in MPI, beyond those expected */
    double excess_squares; /* ... squared rank by rank */
    double information;    /* the variance of `excess`, if ranks were independent */
    double shared;         /* ... if all ranks of a node moved together */
};

static struct comparison compare_looks(const GPtrArray *timed, double log_odds)
{
    struct comparison sums = {0};
    double factor = exp(log_odds);
    for (guint i = 0; i < timed->len; i++) {
        const struct rank *rank = timed->pdata[i];
        double looks = rank->looks.effective;
        double expected = with_odds_times(rank->mpi_seconds / rank->seconds, factor);
        double excess = looks * (rank->looks.share - expected);
        double information = looks * expected * (1 - expected);
        sums.looks += looks;
        sums.excess += excess;
        sums.excess_squares += excess * excess;
        sums.information += information;
        sums.shared += information * rank->process->peers_on_node;
    }
    return sums;
}

static double bias_that_fits(const GPtrArray *timed)
{
    double low = -MAX_BIAS, high = MAX_BIAS;
    while (high - low > 1e-5) {
        double middle = (low + high) / 2;
        *(compare_looks(timed, middle).excess > 0 ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static struct look_bias find_look_bias(const GPtrArray *timed, double late_share)
{
    struct look_bias bias = {0, pow(PUNCTUAL_BIAS + LATE_BIAS * late_share, 2), 1, NOT_MEASURED};
    struct comparison raw = compare_looks(timed, 0);
    double fitted = bias_that_fits(timed);
    struct comparison fit = compare_looks(timed, fitted);
    /* Too few looks fell inside MPI, or outside, to compare. */
    if (fit.information < 1)
        return bias;
    if (timed->len >= 8)
        bias.dispersion = MAX(1, fit.excess_squares / fit.information);
    double variance = MAX(fit.shared, fit.information * bias.dispersion);
    double gap = raw.excess / raw.looks, margin = Z95 * sqrt(variance) / raw.looks;
    bias.gap = (struct estimate){gap, gap - margin, gap + margin};

    /* Take the fit as far as it stands out from its noise. */
    double noise = variance / pow(fit.information, 2);
    double plausible = MAX(bias.variance, fitted * fitted - noise);
    double weight = plausible / (plausible + noise);
    bias.log_odds = weight * fitted;
    bias.variance = weight * noise;
    return bias;
}

static void time_by_looks(struct rank *rank)
{
    const struct look_bias *bias = &rank->run->look_bias;
    double seen = rank->looks.share, share = unbiased_share(bias, seen);
    double slope = exp(-bias->log_odds) / pow(exp(-bias->log_odds) * seen + 1 - seen, 2);
    double noise = share_variance(seen, rank->looks.effective) * slope * slope * bias->dispersion;
    double squared_seconds = rank->seconds * rank->seconds;
    rank->mpi_seconds = share * rank->seconds;
    rank->process->noise_variance = (float)(noise * squared_seconds);
    rank->mpi_variance = (noise + pow(share * (1 - share), 2) * bias->variance) * squared_seconds;
}

/* Threads may be in MPI together, so their times only bound the rank's. */
static void time_overlapping_threads(struct rank *rank)
{
    double most = rank->flags & RANK_LANES_FULL ? rank->seconds : rank->mpi_seconds;
    most = MIN(most, rank->seconds);
    double least = MIN(most, rank->mpi_seconds / MAX(rank->process->lanes, 1));
    double variance_by_bounds = pow((most - least) / 2 / Z95, 2);
    if (rank->looks.count > 0)
        time_by_looks(rank);
    if (rank->looks.count > 0 && rank->mpi_variance < variance_by_bounds) {
        rank->mpi_seconds = CLAMP(rank->mpi_seconds, least, most);
        return;
    }
    rank->mpi_seconds = (least + most) / 2;
    rank->mpi_variance = variance_by_bounds;
    rank->process->noise_variance = (float)variance_by_bounds;
}

/* What takes the bias out of the seconds that the looks give a rank's calls. */
static double look_correction(const struct rank *rank)
{
    double seen = rank->looks.share;
    return seen > 0 ? unbiased_share(&rank->run->look_bias, seen) / seen : 1;
}

/* A timed rank's seconds in polls. One failed poll in N is timed, so one that was preempted counts
 * N times, or far more likely not at all. The looks have no such blind spot. */
struct poll_time {
    double timed, looked, looked_variance;
    bool looks_win;
};

static struct poll_time poll_time_of(const struct rank *rank)
{
    struct poll_time polls = {0};
    for (guint i = 0; i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        polls.timed += site->call->traits & TRAIT_POLL ? site->figures.of[FIGURE_SECONDS] : 0;
    }
    if (rank->looks.count == 0 || rank->mpi_variance == 0 || polls.timed == 0)
        return polls;
    for (const struct rank_call *call = rank->calls; call < rank->calls + rank->call_count; call++)
        polls.looked += call_of(rank, call)->traits & TRAIT_POLL ? call->seconds : 0;
    polls.looked_variance =
        share_variance(MIN(1, polls.looked / rank->seconds), rank->looks.effective) *
        pow(rank->seconds, 2);
    polls.looks_win =
        polls.looked_variance < rank->mpi_variance ||
        fabs(polls.looked - polls.timed) > 3 * sqrt(polls.looked_variance + rank->mpi_variance);
    return polls;
}

/* Also keeps the polls within the time that the other calls leave. */
static void settle_poll_time(struct rank *rank)
{
    struct site_timing *sites = (struct site_timing *)rank->timings->sites->data;
    struct poll_time polls = poll_time_of(rank);
    double others = 0, seconds = polls.timed;
    for (guint i = 0; i < rank->timings->sites->len; i++)
        others += sites[i].call->traits & TRAIT_POLL ? 0 : sites[i].figures.of[FIGURE_SECONDS];
    if (polls.looks_win) {
        seconds = polls.looked * look_correction(rank);
        rank->mpi_variance = polls.looked_variance + pow(seconds * (1 - rank->looks.share), 2) *
                                                         rank->run->look_bias.variance;
        rank->process->noise_variance = (float)polls.looked_variance;
    }
    rank->mpi_seconds = MIN(others + seconds, rank->seconds);
    for (guint i = 0; polls.timed > 0 && i < rank->timings->sites->len; i++) {
        if ((sites[i].call->traits & TRAIT_POLL) == 0)
            continue;
        double share = sites[i].figures.of[FIGURE_SECONDS] / polls.timed;
        sites[i].figures.of[FIGURE_SECONDS] = share * MAX(0, rank->mpi_seconds - others);
        if (polls.looks_win)
            sites[i].figures.seconds_variance = share * rank->mpi_variance;
    }
}

static void set_mpi_time(struct rank *rank)
{
    if (!rank_has_mpi(rank) || (is_timed(rank) && rank->mpi_variance == 0))
        return;
    if (is_timed(rank))
        settle_poll_time(rank);
    else if (rank->timings != NULL)
        time_overlapping_threads(rank);
    else if ((!makes_calls(rank) && !rank->process->damaged) || rank->seconds == 0)
        rank->mpi_seconds = 0;
    else if (rank->looks.count > 0)
        time_by_looks(rank);
}

static void set_timed_call_seconds(struct rank *rank)
{
    struct timings *timings = rank->timings;
    double by_call[BUNDLE_CALL_LIMIT] = {0};
    for (guint i = 0; i < timings->sites->len; i++) {
        const struct site_timing *site = &g_array_index(timings->sites, struct site_timing, i);
        by_call[bundle_call_index(site->call)] += site->figures.of[FIGURE_SECONDS];
    }
    timings->looked_seconds = g_new(float, rank->call_count);
    for (guint i = 0; i < rank->call_count; i++) {
        timings->looked_seconds[i] = rank->calls[i].seconds;
        rank->calls[i].seconds = (float)by_call[rank->calls[i].call];
    }
}

/* Every rank notes when it starts and ends MPI. */
static float startup_seconds(const struct rank *rank, const struct call_info *call)
{
    bool by_session = (rank->flags & RANK_SESSIONS) != 0;
    if (g_str_has_prefix(call->name, by_session ? "MPI_Session_init" : "MPI_Init"))
        return rank->process->init_seconds;
    if (g_str_equal(call->name, by_session ? "MPI_Session_finalize" : "MPI_Finalize"))
        return rank->process->finalize_seconds;
    return NAN;
}

static void set_call_seconds(struct rank *rank)
{
    double factor = look_correction(rank);
    for (guint i = 0; i < rank->call_count; i++)
        rank->calls[i].seconds *= rank->looks.count > 0 ? (float)factor : NAN;
    if (rank->timings != NULL)
        set_timed_call_seconds(rank);
    for (struct rank_call *call = rank->calls; call < rank->calls + rank->call_count; call++) {
        if (call_of(rank, call)->family == FAMILY_STARTUP)
            call->seconds = startup_seconds(rank, call_of(rank, call));
    }
}

void measure_rank_times(struct run *run)
{
    g_autoptr(GPtrArray) timed = g_ptr_array_new();
    double looks = 0, late_looks = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        if (rank->timings != NULL)
            add_up_sites(rank);
        if (is_timed(rank) && rank->looks.count > 0 && !poll_time_of(rank).looks_win)
            g_ptr_array_add(timed, rank);
        looks += rank->looks.count;
        late_looks += (double)rank->looks.count * rank->looks.late_share;
    }
    run->look_bias = find_look_bias(timed, looks > 0 ? late_looks / looks : 0);
    for (guint i = 0; i < run->ranks->len; i++) {
        set_mpi_time(run->ranks->pdata[i]);
        set_call_seconds(run->ranks->pdata[i]);
    }
}
