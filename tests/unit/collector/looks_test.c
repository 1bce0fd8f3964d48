
#include <unistd.h>

#include "sampler/collector/vantage.h"
#include "tests/unit/collector/fake_node.h"

Suite *looks_suite(void);

static struct fake_rank rank;
static struct rank_view *view;
static struct looks looks;
static struct progress progress;
static uint64_t start;

static void setup(void)
{
    fake_node_setup();
    rank = fake_rank_start(0);
    view = rank_view_open(rank.path, NULL);
    ck_assert_ptr_nonnull(view);
    start = rank.header->init_returned;
}

static void teardown(void)
{
    rank_view_close(view);
    fake_rank_end(&rank);
    fake_node_teardown();
}

static void look(uint64_t age_ns, uint64_t weight_ns)
{
    rank_view_refresh(view);
    looks_take(&looks, view, &(struct look){start + age_ns, weight_ns, 0});
}

static struct bundle_looks summary(void)
{
    struct bundle_looks result;
    ck_assert(looks_summarise(&looks, &result));
    return result;
}

START_TEST(only_the_run_outside_pauses_is_looked_at)
{
    rank.header->state = RANK_STARTED;
    look(0, MS);
    rank.header->state = RANK_FINALIZING;
    look(0, MS);
    rank.header->state = RANK_RUNNING;
    rank.header->paused_since = 1;
    look(0, MS);
    ck_assert(!looks_summarise(&looks, &(struct bundle_looks){0}));
    rank.header->paused_since = 0;
    fake_lane_enter(rank.lane, "MPI_Session_init", PEER_NONE);
    look(0, MS);
    ck_assert(summary().looks == 1 && summary().inside_ns == 0);
}
END_TEST

START_TEST(any_thread_inside_counts_once_and_regions_are_per_thread)
{
    struct region_row *region = fake_rank_add_row(&rank, ROW_REGION, sizeof *region);
    struct lane_row *second = fake_rank_add_row(&rank, ROW_LANE, sizeof *second);
    rank.lane->region = fake_rank_ref(&rank, region);
    fake_lane_enter(second, "MPI_Recv", 1);
    look(0, 1000);
    fake_lane_enter(rank.lane, "MPI_Send", 1);
    for (int i = 0; i < 1000; i++)
        look(0, 1);
    ck_assert_uint_eq(summary().inside_ns, 2000);
    uint64_t in_send = looks.call_ns[call_id_of("MPI_Send")];
    ck_assert(in_send > 300 && in_send + looks.call_ns[call_id_of("MPI_Recv")] == 2000);
    struct share share = looks_in_region(&looks, rank.lane->region);
    ck_assert(share.looked_ns == 2000 && share.inside_ns == 1000);
}
END_TEST

START_TEST(a_lane_is_found_though_it_was_finished_after_a_later_one)
{
    struct lane_row *slow = fake_rank_add_row(&rank, 0, sizeof *slow);
    fake_rank_add_row(&rank, ROW_LANE, sizeof *slow);
    unsigned count;
    rank_view_refresh(view);
    rank_view_lanes(view, &count);
    ck_assert_uint_eq(count, 2);
    slow->head.type = ROW_LANE;
    rank_view_refresh(view);
    rank_view_lanes(view, &count);
    ck_assert_uint_eq(count, 3);
}
END_TEST

/* A day with the real pace. The rank is inside MPI for the first quarter, which gets most looks. */
START_TEST(slower_looks_leave_the_share_and_the_series_true)
{
    const uint64_t day = 86400 * SECOND;
    struct pace pace = {.look_at = UINT64_MAX};
    pace_refresh(&pace, 100, start);
    fake_lane_enter(rank.lane, "MPI_Barrier", PEER_NONE);
    while (pace.look_at < start + day) {
        struct look due = pace_take_look(&pace, pace.look_at);
        rank.lane->open = due.at < start + day / 4 ? rank.lane->open : 0;
        looks_take(&looks, view, &due);
    }
    struct bundle_looks seen = summary();
    ck_assert_uint_lt(seen.looks, 200000);
    ck_assert_uint_lt(seen.effective_looks, seen.looks);
    ck_assert_double_eq_tol((double)seen.inside_ns / (double)seen.looked_ns, 0.25, 0.005);
    ck_assert(seen.bins >= BUNDLE_SERIES_BINS / 2 && seen.bins * seen.bin_ns >= day);
    for (uint32_t bin = 0; bin < seen.bins; bin++) {
        if (bin != day / 4 / seen.bin_ns)
            ck_assert_uint_eq(seen.percent_inside[bin], bin * seen.bin_ns < day / 4 ? 100 : 0);
    }
}
END_TEST

START_TEST(looks_do_not_fall_in_step_with_iterations_at_their_own_rate)
{
    struct pace pace = {.look_at = UINT64_MAX};
    pace_refresh(&pace, 100, start);
    while (pace.look_at < start + 30 * SECOND) {
        struct look due = pace_take_look(&pace, pace.look_at);
        rank.lane->open = due.at % (10 * MS) < 3 * MS ? call_id_of("MPI_Barrier") : 0;
        looks_take(&looks, view, &due);
    }
    ck_assert_double_eq_tol((double)summary().looks_inside / (double)summary().looks, 0.3, 0.06);
}
END_TEST

START_TEST(looks_and_probes_keep_to_half_a_percent_of_each_core)
{
    for (unsigned cores = 1; cores <= 256; cores *= 2) {
        struct pace pace = {.looks_hz = 10000, .look_cost_ns = 300000, .core_count = cores};
        for (int quarters = 0; quarters <= 4; quarters++) {
            pace.other_share = pace_probe_budget(&pace) * quarters / 4;
            double all = pace.look_cost_ns / (double)pace_interval_ns(&pace, 0) + pace.other_share;
            ck_assert_double_gt(all, 0.004);
            ck_assert_double_le(all, 0.005 * CLAMP(cores / 8, 1, 3));
        }
    }
}
END_TEST

static struct bundle_open_call survey(uint64_t age_ns)
{
    struct bundle_open_call open;
    progress_survey(&progress, view, start + age_ns);
    ck_assert(progress_describe(&progress, view, 0, &open));
    return open;
}

START_TEST(the_same_call_again_is_movement_and_staying_in_it_is_not)
{
    fake_lane_enter(rank.lane, "MPI_Recv", 3);
    survey(0);
    fake_lane_enter(rank.lane, "MPI_Recv", 3);
    ck_assert_uint_eq(survey(SECOND).for_ns, 0);
    struct bundle_open_call open = survey(5 * SECOND);
    ck_assert(open.for_ns == 4 * SECOND && open.peer == 3 && !open.polling);
    rank.lane->open = 0;
    open = survey(6 * SECOND);
    ck_assert(open.for_ns == 0 && open.call == NULL && open.peer == PEER_NONE);
}
END_TEST

START_TEST(polling_is_no_movement)
{
    struct bundle_open_call open = survey(0);
    for (int second = 1; second <= 4; second++) {
        fake_lane_enter(rank.lane, "MPI_Test", PEER_NONE);
        rank.lane->open = second % 2 ? rank.lane->open : 0;
        open = survey(second * SECOND);
    }
    ck_assert(open.polling && open.for_ns == 4 * SECOND && progress.moved_at == start);
    ck_assert_str_eq(open.call->name, "MPI_Test");
    ck_assert(!survey(9 * SECOND).polling);
}
END_TEST

static void wait_often(struct vantage *vantage, uint64_t second, uint64_t barriers)
{
    rank.lane->counts[call_id_of("MPI_Barrier")] += barriers;
    rank.lane->counts[call_id_of("MPI_Isend")] += 1000000;
    survey(second * SECOND);
    vantage_survey(vantage, &progress, 10000);
}

START_TEST(a_rank_that_waits_often_is_only_looked_at_from_its_own_core_or_a_free_one)
{
    struct pace pace;
    struct vantage vantage = {0};
    pace_start(&pace, "");
    cpu_set_t one;
    CPU_ZERO(&one);
    int core = sched_getcpu();
    CPU_SET(core, &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    vantage_locate(&vantage, getpid());
    ck_assert(vantage.is_located && vantage.core == core);

    struct look due = {.weight_ns = MS};
    wait_often(&vantage, 0, 0);
    wait_often(&vantage, 1, 100);
    ck_assert(vantage_admits(&vantage, &pace, core + 1, &due));
    wait_often(&vantage, 2, 100000);
    ck_assert(vantage_admits(&vantage, &pace, -1, &due) && due.weight_ns == MS);
    ck_assert(!vantage_admits(&vantage, &pace, core + 1, &due));
    ck_assert(!vantage_admits(&vantage, &pace, core + 2, &due));
    ck_assert(vantage_admits(&vantage, &pace, core, &due) && due.weight_ns == 3 * MS);
}
END_TEST

Suite *looks_suite(void)
{
    TCase *tests = tcase_create("looks");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, only_the_run_outside_pauses_is_looked_at);
    tcase_add_test(tests, any_thread_inside_counts_once_and_regions_are_per_thread);
    tcase_add_test(tests, a_lane_is_found_though_it_was_finished_after_a_later_one);
    tcase_add_test(tests, slower_looks_leave_the_share_and_the_series_true);
    tcase_add_test(tests, looks_do_not_fall_in_step_with_iterations_at_their_own_rate);
    tcase_add_test(tests, looks_and_probes_keep_to_half_a_percent_of_each_core);
    tcase_add_test(tests, the_same_call_again_is_movement_and_staying_in_it_is_not);
    tcase_add_test(tests, polling_is_no_movement);
    tcase_add_test(tests,
                   a_rank_that_waits_often_is_only_looked_at_from_its_own_core_or_a_free_one);
    Suite *suite = suite_create("looks");
    suite_add_tcase(suite, tests);
    return suite;
}
