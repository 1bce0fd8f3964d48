/* Which processes form which run. */
#include "tests/unit/report_records.h"

Suite *report_runs_suite(void);

START_TEST(a_repeated_rank_starts_a_new_run)
{
    /* Rank 1's clock is so far ahead that its first start follows rank 0's second. */
    for (int run = 0; run < 2; run++) {
        add_rank(rank_record(0, 2, 100 + 20 * run, 0));
        add_rank(rank_record(1, 2, 130 + 20 * run, 0));
    }
    add_rank(rank_record(0, 1, 200, 0));
    json_t *report = report_of_records();
    ck_assert_uint_eq(json_array_size(json_at(report, "runs")), 3);
    assert_json_at(report, "job/complete", "true");
    assert_json_at(report, "runs/2/ranks", "1");
}
END_TEST

START_TEST(a_lost_rank_does_not_shift_later_runs)
{
    add_rank(rank_record(0, 2, 100, 0));
    add_rank(rank_record(0, 2, 200, 0));
    add_rank(rank_record(1, 2, 200.1, 0));
    json_t *report = report_of_records();
    assert_json_at(report, "runs/0/missing_ranks", "{'rank_count':1,'rank_list':'1'}");
    assert_json_at(report, "runs/0/complete", "false");
    assert_json_at(report, "runs/1/complete", "true");
}
END_TEST

START_TEST(a_lost_rank_in_a_later_run_is_named_there)
{
    add_rank(rank_record(0, 3, 100, 0));
    add_rank(rank_record(1, 3, 100.1, 0));
    add_rank(rank_record(1, 3, 200.1, 0));
    add_rank(rank_record(2, 3, 200, 0));
    json_t *report = report_of_records();
    assert_json_at(report, "runs/0/missing_ranks/rank_list", "'2'");
    assert_json_at(report, "runs/1/missing_ranks/rank_list", "'0'");
}
END_TEST

START_TEST(wrappers_launchers_and_copies_are_no_ranks)
{
    struct bundle_rank launcher = without_mpi(rank_record(-1, -1, 90, 0), "/bin/mpirun", 50);
    launcher.world_key = 8;
    add_rank(launcher);
    add_rank(without_mpi(rank_record(0, 1, 99, 0), "/bin/sh", 40));
    struct bundle_rank rank = rank_record(0, 1, 100, 0);
    for (int copy = 0; copy < 2; copy++) {
        add_rank(rank);
        add_call("MPI_Send", 0, 0);
    }
    json_t *run = run_of_records();
    assert_json_at(run, "per_rank/0/executable", "'app'");
    assert_json_at(run, "calls/0/count", "100");
}
END_TEST

START_TEST(a_program_without_mpi_says_so)
{
    add_rank(without_mpi(rank_record(0, 1, 100, 0), "/bin/date", 0.1));
    add_rank(without_mpi(rank_record(0, 1, 101, 0), "/nowhere/static", 5));
    json_t *run = run_of_records();
    assert_json_at(run, "per_rank/0/executable", "'static'");
    assert_json_at(run, "per_rank/0/mpi_seconds", "null");
    assert_json_at(run, "mpi_share", "null");
    assert_json_at(run, "efficiency/parallel", "null");
    assert_json_at(run, "complete", "true");
    assert_mentions(json_at(run, "not_measured/what=MPI"), "linked statically");
}
END_TEST

START_TEST(a_thousand_runs_stay_apart)
{
    for (int run = 0; run < 1000; run++) {
        for (int rank = 0; rank < 2; rank++) {
            add_rank(rank_record(rank, 2, 100 + 20 * run, RANK_SAMPLED));
            add_call("MPI_Send", 0, 0);
            add_site(site_record("MPI_Send", run / 1000.0));
        }
    }
    json_t *report = report_of_records();
    assert_json_at(report, "runs/999/number", "1000");
    assert_json_at(report, "runs/999/mpi_seconds", "1.998");
    assert_json_at(report, "job/complete", "true");
}
END_TEST

Suite *report_runs_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("report_runs", &tests);
    tcase_add_test(tests, a_repeated_rank_starts_a_new_run);
    tcase_add_test(tests, a_lost_rank_does_not_shift_later_runs);
    tcase_add_test(tests, a_lost_rank_in_a_later_run_is_named_there);
    tcase_add_test(tests, wrappers_launchers_and_copies_are_no_ranks);
    tcase_add_test(tests, a_program_without_mpi_says_so);
    tcase_add_test(tests, a_thousand_runs_stay_apart);
    return suite;
}
