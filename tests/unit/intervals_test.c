/* Checks by seeded simulation, from the bundle writer to the report, that 95% intervals hold the
 * truth about that often. MPIPROF_TRIALS=N runs so many trials, and prints what they gave. */
#include <math.h>
#include <stdlib.h>

#include "aggregator/aggregate.h"
#include "aggregator/report.h"
#include "tests/unit/report_fixture.h"

Suite *intervals_suite(void);

#define TRIALS 80
#define RANKS 200
#define A_FIFTH "ratio:ratio=2000000000000000000"

static const struct scenario {
    const char *name, *plan;
    enum synthetic_load load;
    uint32_t looks;
    double look_odds, looks_shared;
} scenarios[] = {
    {"even", A_FIFTH, LOAD_EVEN, 400, 1, 0},
    {"skewed", A_FIFTH, LOAD_SKEWED, 400, 1, 0},
    {"one slow rank", A_FIFTH, LOAD_ONE_SLOW, 400, 1, 0},
    {"slow node, joint looks", A_FIFTH, LOAD_SLOW_NODE, 400, 1, 0.8},
    {"halves, biased looks", A_FIFTH, LOAD_HALVES, 400, 1.7, 0.3},
    {"skewed, in blocks", A_FIFTH ":trace=1", LOAD_SKEWED, 400, 1, 0},
    {"skewed, three looks", A_FIFTH, LOAD_SKEWED, 3, 1, 0},
    {"skewed, no sample", "ratio:ratio=0", LOAD_SKEWED, 400, 1, 1},
};

enum {
    MPI_TIME,
    CALL_TIME,
    SITE_TIME,
    BYTES,
    RANK_TIME,
    PARALLEL,
    BALANCE,
    COMMUNICATION,
    CHECKS
};
static const char *const check_names[CHECKS] = {
    "MPI time",          "a call's time",       "a site's time", "bytes",
    "a rank's MPI time", "parallel efficiency", "load balance",  "communication efficiency"};

struct score {
    double trials, covered, width, error; /* the last two relative to the truth */
};

static void add_trial(struct score *score, const json_t *object, const char *key, double truth)
{
    struct estimate estimate = json_get_estimate(object, key);
    if (isnan(estimate.value) || estimate.low == estimate.high)
        return;
    score->trials++;
    score->covered += estimate.low <= truth * (1 + 1e-6) && truth * (1 - 1e-6) <= estimate.high;
    score->width += (estimate.high - estimate.low) / truth;
    score->error += (estimate.value - truth) / truth;
}

static int keep_last_rank(G_GNUC_UNUSED void *data, G_GNUC_UNUSED size_t run, const char *array,
                          const char *text, G_GNUC_UNUSED size_t length)
{
    return g_str_equal(array, "per_rank") &&
           strtol(text + strlen("{\"rank\":"), NULL, 10) == RANKS - 1;
}

static void run_trial(const struct scenario *scenario, uint32_t seed, struct score scores[CHECKS])
{
    g_autofree char *plan = g_strdup_printf("%s:seeded=1:seed=%u", scenario->plan, seed);
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = RANKS;
    job.ranks_per_node = 25;
    job.plan = plan;
    job.seed = seed;
    job.load = scenario->load;
    job.looks = scenario->looks;
    job.look_odds = scenario->look_odds;
    job.looks_shared = scenario->looks_shared;
    struct synthetic_truth truth;
    struct error error;
    ck_assert_msg(synthetic_job_write(&job, fixture_results, &truth, &error) == 0, "%s",
                  error.text);
    ck_assert_int_eq(aggregate(fixture_results, NULL, NULL, NULL), 0);
    g_autoptr(json_t) report =
        report_load_parts(fixture_report_path, (struct report_parts){.keep = keep_last_rank}, NULL);

    json_t *run = json_at(report, "runs/0"), *efficiency = json_at(run, "efficiency");
    double mean = job.seconds - truth.mpi_seconds / RANKS;
    add_trial(&scores[MPI_TIME], run, "mpi_seconds", truth.mpi_seconds);
    add_trial(&scores[CALL_TIME], json_at(run, "calls/name=MPI_Allreduce"), "seconds",
              truth.allreduce_seconds);
    add_trial(&scores[SITE_TIME], json_array_get(json_at(run, "sites"), 0), "seconds",
              truth.costliest_allreduce_site_seconds);
    add_trial(&scores[BYTES], json_at(run, "calls/name=MPI_Isend"), "bytes_sent",
              truth.isend_bytes);
    add_trial(&scores[RANK_TIME], json_at(run, "per_rank/0"), "mpi_seconds",
              truth.last_rank_mpi_seconds);
    add_trial(&scores[PARALLEL], efficiency, "parallel", mean / job.seconds);
    add_trial(&scores[BALANCE], efficiency, "load_balance", mean / truth.longest_compute_seconds);
    add_trial(&scores[COMMUNICATION], efficiency, "communication",
              truth.longest_compute_seconds / job.seconds);
}

START_TEST(intervals_hold_the_truth)
{
    const char *asked = getenv("MPIPROF_TRIALS");
    uint32_t trials = asked != NULL ? (uint32_t)strtoul(asked, NULL, 10) : TRIALS;
    struct score scores[CHECKS] = {0};
    for (uint32_t seed = 1; seed <= trials; seed++)
        run_trial(&scenarios[_i], seed, scores);
    for (int check = 0; asked != NULL && check < CHECKS; check++) {
        const struct score *score = &scores[check];
        printf("%-24s %-26s covered %5.1f%%, width %5.1f%%, bias %+5.1f%%\n", scenarios[_i].name,
               check_names[check], 100 * score->covered / score->trials,
               100 * score->width / score->trials, 100 * score->error / score->trials);
    }
    fflush(stdout);
    ck_assert(scores[MPI_TIME].trials == trials && scores[BALANCE].trials == trials);
    for (int check = 0; check < CHECKS; check++) {
        const struct score *score = &scores[check];
        double least = 0.95 * score->trials - 3 * sqrt(0.95 * 0.05 * score->trials);
        ck_assert_msg(score->covered >= least, "%s: %s was covered in %.0f of %.0f trials",
                      scenarios[_i].name, check_names[check], score->covered, score->trials);
    }
    /* An interval from 0 to everything would always hold. */
    ck_assert_double_lt(scores[MPI_TIME].width / trials, scenarios[_i].looks > 100 ? 0.3 : 0.8);
}
END_TEST

static json_t *run_of_many_ranks(enum synthetic_load load, struct synthetic_truth *truth)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 10000;
    job.plan = "ratio:ratio=100000000000000000";
    job.load = load;
    return fixture_run_of(&job, truth);
}

START_TEST(the_largest_of_many_noisy_shares_is_no_imbalance)
{
    struct synthetic_truth truth;
    json_t *run = run_of_many_ranks(_i == 0 ? LOAD_EVEN : LOAD_HALVES, &truth);
    double balance = (60 - truth.mpi_seconds / 10000) / truth.longest_compute_seconds;
    ck_assert_double_eq_tol(number_at(run, "efficiency/load_balance"), balance, 0.015);
}
END_TEST

START_TEST(one_slow_rank_is_found_without_being_sampled)
{
    struct synthetic_truth truth;
    json_t *run = run_of_many_ranks(LOAD_ONE_SLOW, &truth);
    ck_assert(json_is_false(
        json_at(json_array_get(json_at(run, "per_rank"), truth.slow_rank), "sampled")));
    ck_assert_double_eq(number_at(run, "most_loaded/0/rank"), truth.slow_rank);
    ck_assert_double_eq_tol(number_at(run, "efficiency/load_balance"), 1 / 1.5, 0.04);
}
END_TEST

START_TEST(timed_ranks_correct_the_looks)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.load = LOAD_HALVES;
    job.look_odds = 2;
    struct synthetic_truth truth;
    json_t *run = fixture_run_of(&job, &truth);
    ck_assert_double_gt(number_at(run, "sampling/look_bias_ci95/0"), 0.1);
    double sum = 0;
    for (uint32_t rank = 0; rank < job.ranks; rank++)
        sum += json_get_number(json_array_get(json_at(run, "per_rank"), rank), "mpi_seconds");
    ck_assert_double_eq_tol(sum / truth.mpi_seconds, 1, 0.01);
}
END_TEST

Suite *intervals_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("intervals", &tests);
    tcase_add_loop_test(tests, intervals_hold_the_truth, 0, G_N_ELEMENTS(scenarios));
    tcase_add_loop_test(tests, the_largest_of_many_noisy_shares_is_no_imbalance, 0, 2);
    tcase_add_test(tests, one_slow_rank_is_found_without_being_sampled);
    tcase_add_test(tests, timed_ranks_correct_the_looks);
    return suite;
}
