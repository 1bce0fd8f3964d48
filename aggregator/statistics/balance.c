#include "aggregator/statistics/balance.h"

#include "aggregator/process.h"
#include "aggregator/statistics/estimate.h"
#include "aggregator/statistics/rank_time.h"

/* Two groups are distinct if their means lie this many of their standard deviations apart. Cutting
 * one normal distribution in halves gives 2.65. */
#define DISTINCT_GROUPS 3.0
/* An outlier must be so many times rarer than the 95% level asks. */
#define OUTLIER_CAUTION 10
#define MAX_SPLITS 32

/* The compute time of a rank that is known by looks. */
struct reading {
    double seconds, variance;
    struct rank *rank;
};

struct spread {
    double mean;
    double squares; /* of the departures from the mean */
    double noise;   /* the mean variance of a reading */
    double signal;  /* the variance beyond what noise could well explain */
};

static struct spread spread_of(const struct reading *readings, size_t count)
{
    struct spread spread = {0};
    double n = (double)count;
    for (size_t i = 0; i < count; i++) {
        spread.mean += readings[i].seconds / n;
        spread.noise += readings[i].variance / n;
    }
    for (size_t i = 0; i < count; i++)
        spread.squares += pow(readings[i].seconds - spread.mean, 2);
    if (count > 1)
        spread.signal =
            MAX(0, spread.squares / (n - 1) - spread.noise * (1 + 2 * sqrt(2 / (n - 1))));
    return spread;
}

/* Where the ascending readings fall into two distinct groups, or 0. */
static size_t cut_between_groups(const struct reading *readings, size_t count, struct spread spread)
{
    double n = (double)count, below = 0, best_explained = 0, best_gap = 0;
    size_t best = 0;
    for (size_t cut = 1; spread.signal > 0 && cut < count; cut++) {
        below += spread.mean - readings[cut - 1].seconds;
        double gap = below * n / ((double)cut * (n - (double)cut));
        if (gap * below > best_explained) {
            best_explained = gap * below;
            best_gap = gap;
            best = cut;
        }
    }
    double within = sqrt(MAX(0, spread.squares - best_explained) / n);
    return best_gap > DISTINCT_GROUPS * within ? best : 0;
}

static bool stands_out(const struct reading *reading, struct spread spread, double z)
{
    double noise = MAX(reading->variance, spread.noise);
    return fabs(reading->seconds - spread.mean) > z * sqrt(spread.signal + noise);
}

/* Where the ascending readings end or begin with outliers, or 0. */
static size_t cut_at_outliers(const struct reading *readings, size_t count, struct spread spread)
{
    double z = z_of_largest((double)count * OUTLIER_CAUTION);
    size_t end = count, first = 0;
    while (end > 1 && stands_out(&readings[end - 1], spread, z))
        end--;
    while (first + 1 < count && stands_out(&readings[first], spread, z))
        first++;
    return end < count ? end : first;
}

/* Splits the ascending readings into groups of like ranks, and draws each towards its group's mean
 * until the group varies as much as its true times do. */
static void remove_noise(struct reading *readings, size_t count, int splits)
{
    struct spread spread = spread_of(readings, count);
    size_t cut = cut_between_groups(readings, count, spread);
    if (cut == 0)
        cut = cut_at_outliers(readings, count, spread);
    if (cut != 0 && splits < MAX_SPLITS) {
        remove_noise(readings, cut, splits + 1);
        remove_noise(readings + cut, count - cut, splits + 1);
        return;
    }
    for (struct reading *reading = readings; reading < readings + count; reading++) {
        double kept = sqrt(spread.signal / (spread.signal + reading->variance));
        double seconds = spread.mean + kept * (reading->seconds - spread.mean);
        reading->rank->compute_seconds = CLAMP(seconds, 0, reading->rank->seconds);
    }
}

static int compare_readings(const void *left, const void *right)
{
    return COMPARE(((const struct reading *)left)->seconds,
                   ((const struct reading *)right)->seconds);
}

static bool mostly_polls(const struct rank *rank)
{
    double polls = 0, all = 0;
    for (guint i = 0; i < rank->call_count; i++) {
        const struct rank_call *call = &rank->calls[i];
        all += (double)call->count;
        polls += rank->run->job->calls[call->call]->traits & TRAIT_POLL ? (double)call->count : 0;
    }
    return polls > all / 2;
}

/* Where most ranks seem to doze, they are the workers, and wait for a device or a program. */
static void mark_dozers(const GPtrArray *ranks)
{
    guint count = 0;
    for (guint i = 0; i < ranks->len; i++) {
        struct rank *rank = ranks->pdata[i];
        rank->dozes = rank->mostly_slept && !isnan(rank->mpi_seconds) && mostly_polls(rank);
        count += rank->dozes;
    }
    for (guint i = 0; 2 * count >= ranks->len && i < ranks->len; i++)
        ((struct rank *)ranks->pdata[i])->dozes = false;
}

static void set_compute_seconds(const struct executable *executable)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    double mpi_seconds = 0;
    for (guint i = 0; i < executable->ranks->len; i++) {
        struct rank *rank = executable->ranks->pdata[i];
        rank->compute_seconds = rank->seconds - rank->mpi_seconds;
        mpi_seconds += rank_has_mpi(rank) ? rank->mpi_seconds : 0;
        struct reading reading = {rank->compute_seconds, rank->process->noise_variance, rank};
        if (reading.variance > 0)
            g_array_append_val(readings, reading);
    }
    if (readings->len == 0)
        return;
    /* The ranks of a node are looked at together, so their errors do not cancel. The total is
     * known better than their sum. */
    double shift = (mpi_seconds - executable->mpi_seconds.value) / readings->len;
    for (guint i = 0; !isnan(shift) && i < readings->len; i++)
        g_array_index(readings, struct reading, i).seconds += shift;
    g_array_sort(readings, compare_readings);
    remove_noise((struct reading *)readings->data, readings->len, 0);
}

static struct estimate compute_seconds_within(const struct rank *rank, double z_below,
                                              double z_above)
{
    double value = rank->compute_seconds;
    return (struct estimate){value,
                             MIN(value, rank->seconds - rank_mpi_seconds(rank, z_below).high),
                             MAX(value, rank->seconds - rank_mpi_seconds(rank, z_above).low)};
}

struct estimate compute_seconds_of_extreme(const struct rank *rank, guint among)
{
    double z = z_of_largest(among);
    return compute_seconds_within(rank, z, z);
}

/* The upper end fails only if the one rank that truly computed longest was read too low. The lower
 * end must hold against the highest of all readings. */
static struct estimate longest_compute_time(const GPtrArray *ranks, struct estimate mean)
{
    double uncertain_ranks = 0;
    for (guint i = 0; i < ranks->len; i++)
        uncertain_ranks += ((const struct rank *)ranks->pdata[i])->mpi_variance > 0;
    double z = z_of_largest(MAX(uncertain_ranks, 1));
    struct estimate longest = mean;
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        if (isnan(rank->mpi_seconds)) {
            longest.high = MAX(longest.high, rank->seconds);
            continue;
        }
        if (rank->dozes)
            continue;
        struct estimate own = compute_seconds_within(rank, z, Z95);
        longest = (struct estimate){MAX(longest.value, own.value), MAX(longest.low, own.low),
                                    MAX(longest.high, own.high)};
    }
    return longest;
}

static struct efficiency efficiency_of(const GPtrArray *ranks, struct estimate mpi_seconds)
{
    double count = 0, seconds = 0, elapsed = 0;
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        /* A dozer's time in MPI is part of the sum that is taken off below. */
        count += rank_has_mpi(rank) && !rank->dozes;
        seconds += rank->dozes ? rank->mpi_seconds : rank->seconds;
        elapsed = MAX(elapsed, rank->seconds);
    }
    if (isnan(mpi_seconds.value) || elapsed == 0 || count == 0)
        return (struct efficiency){NOT_MEASURED, NOT_MEASURED, NOT_MEASURED};
    struct estimate compute = {seconds - mpi_seconds.value, seconds - mpi_seconds.high,
                               seconds - mpi_seconds.low};
    struct estimate mean = estimate_clamped(estimate_scaled(compute, 1 / count), 0, elapsed);
    struct estimate longest = longest_compute_time(ranks, mean);
    struct estimate balance = exactly(1);
    if (count > 1 && longest.high > 0)
        balance = (struct estimate){longest.value > 0 ? mean.value / longest.value : 1,
                                    mean.low / longest.high,
                                    longest.low > 0 ? mean.high / longest.low : 1};
    return (struct efficiency){estimate_clamped(estimate_scaled(mean, 1 / elapsed), 0, 1),
                               estimate_clamped(balance, 0, 1),
                               estimate_clamped(estimate_scaled(longest, 1 / elapsed), 0, 1)};
}

double work_on_extra_cores(const GPtrArray *ranks)
{
    double count = 0, cores = 0, seconds = 0, core_seconds = 0;
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        if (!rank_has_load(rank))
            continue;
        count++;
        cores += rank->cores;
        seconds += rank->compute_seconds;
        core_seconds += rank->cores * rank->compute_seconds;
    }
    return count > 0 ? core_seconds - cores / count * seconds : 0;
}

static bool may_overlap(const struct run *run)
{
    guint threaded = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        threaded +=
            (rank->flags & RANK_THREADED) && rank->process->lanes > 1 && rank->has_busy_threads;
    }
    return 2 * threaded > run->ranks->len && run->efficiency.parallel.value < GOOD_EFFICIENCY;
}

void measure_balance(struct run *run)
{
    mark_dozers(run->ranks);
    for (guint i = 0; i < run->executables->len; i++) {
        struct executable *executable = run->executables->pdata[i];
        set_compute_seconds(executable);
        executable->efficiency = efficiency_of(executable->ranks, executable->mpi_seconds);
    }
    const struct executable *first = run->executables->pdata[0];
    run->efficiency = run->executables->len == 1 ? first->efficiency
                                                 : efficiency_of(run->ranks, run->mpi_seconds);
    run->may_overlap = may_overlap(run);
}
