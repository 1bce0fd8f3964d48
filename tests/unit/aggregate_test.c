/* From bundles to the report's figures, on small bundles whose truth is plain to see. */
#include <math.h>

#include "aggregator/aggregate.h"
#include "aggregator/render/render.h"
#include "aggregator/report.h"
#include "tests/unit/report_records.h"

Suite *aggregate_suite(void);

START_TEST(every_rank_sampled_gives_measured_figures)
{
    for (int rank = 0; rank < 2; rank++) {
        add_rank(rank_record(rank, 2, 100, RANK_SAMPLED));
        add_call("MPI_Send", 0, 0);
        add_site(site_record("MPI_Send", rank == 0 ? 2 : 6));
        for (int thread = 0; thread < 2; thread++)
            add_record(&bundle_pair_type, &(struct bundle_pair){1 - rank, 50, 400, 50, 400});
        add_record(&bundle_sizes_type, &(struct bundle_sizes){call_named("MPI_Send"), {[4] = 100}});
        add_record(&bundle_comm_type,
                   &(struct bundle_comm){.id = 9, .size = 2, .name = "halo", .calls = 100});
        add_record(&bundle_comm_type,
                   &(struct bundle_comm){.id = 10, .size = 2, .name = "started", .bytes_sent = 8});
    }
    json_t *run = run_of_records();
    assert_json_at(run, "efficiency", "{'parallel':0.6,'load_balance':0.75,'communication':0.8}");
    assert_json_at(run, "calls/0",
                   "{'name':'MPI_Send','family':'point_to_point','count':200,'seconds':8.0,"
                   "'basis':'timed','bytes_sent':1600,'bytes_received':0,'failed_polls':0,"
                   "'max_seconds':0.0,'sizes':[{'min_bytes':8,'max_bytes':15,'count':200}]}");
    assert_json_at(run, "sites/0/function", "'app+0x1000'");
    assert_json_at(run, "pairs",
                   "[{'from':0,'to':1,'messages':100,'bytes':800},"
                   "{'from':1,'to':0,'messages':100,'bytes':800}]");
    assert_json_at(run, "matrix/cells", "[[0,1,100,800],[1,0,100,800]]");
    assert_json_at(run, "communicators/name=halo/calls", "200");
    assert_json_at(run, "communicators/name=halo/instances", "1");
    assert_json_at(run, "communicators/name=started/bytes_sent", "16");
    assert_json_at(run, "most_loaded/0", "{'rank':0,'host':'n1','compute_seconds':8.0}");
    assert_json_at(run, "rank_details/1/sites/0/seconds", "6");
    ck_assert_double_eq_tol(number_at(run, "core_hours_lost"), 8.0 / 3600, 1e-8);
}
END_TEST

START_TEST(an_unknown_abi_has_counts_and_looks_only)
{
    struct bundle_rank record = rank_record(0, 1, 100, RANK_CHOSEN_BUT_WATCHED);
    record.abi = ABI_UNKNOWN;
    add_rank(record);
    add_call("MPI_Send", 1000, 0.3);
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "calls/0/seconds"), 3, 1e-5);
    assert_json_at(run, "calls/0/basis", "'looks'");
    assert_json_at(run, "calls/0/bytes_sent", "null");
    assert_mentions(json_at(run, "not_measured"), "ABI");
}
END_TEST

START_TEST(a_call_of_unsampled_ranks_is_never_zero)
{
    struct bundle_rank named = rank_record(0, 4, 100, RANK_SAMPLED);
    named.plan = "ranks:ranks=0";
    add_rank(named);
    add_call("MPI_Send", 0, 0);
    add_site(site_record("MPI_Send", 1));
    const char *const calls[] = {"MPI_Send", "MPI_Recv", "MPI_Bcast"};
    for (int rank = 1; rank < 4; rank++) {
        add_rank(rank_record(rank, 4, 100, 0));
        add_call(calls[rank - 1], 1000, rank < 3 ? 0.5 : 0);
    }
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "calls/name=MPI_Recv/seconds"), 5, 1e-5);
    assert_json_at(run, "calls/name=MPI_Bcast/seconds", "null");
    assert_mentions(json_at(run, "not_measured"), "Time in MPI_Bcast");
    /* A named rank stands for no other: its time is not scaled up, and its bytes and sites give no
     * total. */
    ck_assert_double_eq_tol(number_at(run, "calls/name=MPI_Send/seconds"), 6, 1e-5);
    assert_json_at(run, "calls/name=MPI_Send/bytes_sent", "null");
    assert_json_at(run, "calls/name=MPI_Send/sampled/bytes_sent", "800");
    assert_json_at(run, "sites/0/seconds", "null");
    assert_json_at(run, "sites/0/sampled/seconds", "1.0");
}
END_TEST

START_TEST(a_run_too_short_for_looks_rests_on_its_sample)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.looks = 0;
    struct synthetic_truth truth;
    json_t *run = fixture_run_of(&job, &truth);
    ck_assert_double_eq_tol(number_at(run, "mpi_seconds") / truth.mpi_seconds, 1, 0.01);
    ck_assert_double_eq(number_at(run, "calls/name=MPI_Isend/count"), (double)truth.isend_count);
    ck_assert_double_le(number_at(run, "efficiency/load_balance_ci95/0"), 0.86);
    assert_json_at(run, "activity", "null");
    assert_mentions(json_at(run, "not_measured"), "747 of them ended before the first look");
}
END_TEST

START_TEST(a_run_too_short_for_findings_says_so)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 8;
    job.load = LOAD_ONE_SLOW;
    job.seconds = 0.4;
    json_t *run = fixture_run_of(&job, NULL);
    assert_json_at(run, "findings", "[]");
    assert_mentions(json_at(run, "verdict"), "too short to look for a cause");
}
END_TEST

START_TEST(overlapping_threads_count_once)
{
    struct bundle_rank record = rank_record(0, 1, 100, RANK_SAMPLED | RANK_THREADED);
    record.lanes = 2;
    add_rank(record);
    add_call("MPI_Recv", 1000, 0.7);
    add_site(site_record("MPI_Recv", 6));
    add_site(site_record("MPI_Recv", 6));
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "per_rank/0/mpi_seconds"), 7, 1e-5);
    ck_assert_double_gt(number_at(run, "mpi_seconds_ci95/1"), 7.1);
    assert_json_at(run, "calls/0/seconds", "12.0");
}
END_TEST

START_TEST(a_preempted_poll_gives_way_to_the_looks)
{
    add_rank(rank_record(0, 1, 100, RANK_SAMPLED));
    add_call("MPI_Iprobe", _i == 0 ? 1000 : 0, 0.4);
    struct bundle_site site = site_record("MPI_Iprobe", 25);
    site.ns_variance = 400e18;
    add_site(site);
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "mpi_seconds"), _i == 0 ? 4 : 10, 1e-5);
    ck_assert_double_eq_tol(number_at(run, "calls/0/seconds"), number_at(run, "mpi_seconds"), 1e-5);
    ck_assert_double_lt(number_at(run, "calls/0/seconds_ci95/0"), 4);
}
END_TEST

START_TEST(polls_whose_preemptions_went_untimed_give_way_too)
{
    add_rank(rank_record(0, 1, 100, RANK_SAMPLED));
    add_call("MPI_Iprobe", 1000, 0.5);
    struct bundle_site site = site_record("MPI_Iprobe", 0.7);
    site.ns_variance = 0.001e18;
    add_site(site);
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "sites/0/seconds"), 5, 1e-5);
    assert_json_at(run, "sampling/look_bias", "null");
}
END_TEST

START_TEST(pauses_are_left_out)
{
    struct bundle_rank record = rank_record(0, 1, 100, RANK_SAMPLED);
    record.paused_ns = NS(6);
    add_rank(record);
    add_call("MPI_Send", 0, 0);
    add_site(site_record("MPI_Send", 1));
    json_t *run = run_of_records();
    assert_json_at(run, "seconds", "4.0");
    assert_json_at(run, "mpi_share", "0.25");
    assert_mentions(json_at(run, "not_measured"), "MPI_Pcontrol");
}
END_TEST

START_TEST(regions_and_stacks_add_up_over_ranks)
{
    for (int rank = 0; rank < 2; rank++) {
        add_rank(rank_record(rank, 2, 100, rank == 0 ? RANK_SAMPLED : 0));
        add_call("MPI_Send", rank * 1000, 0.2);
        add_record(&bundle_region_type, &(struct bundle_region){"step", 0, 5, NS(1), NS(1), 0});
        add_record(&bundle_region_type,
                   &(struct bundle_region){"halo", 1, 50, NS(4), NS(4), NS(2)});
        if (rank > 0)
            continue;
        add_record(&bundle_stack_type,
                   &(struct bundle_stack){2, {{&made_program, 0x1001}, {&made_program, 0x2001}}});
        struct bundle_site site = site_record("MPI_Send", 3);
        site.region = 2;
        site.stack = 1;
        add_site(site);
    }
    json_t *run = run_of_records();
    assert_json_at(run, "regions/0/total_seconds", "10.0");
    assert_json_at(run, "regions/1/path", "'step/halo'");
    assert_json_at(run, "regions/1/visits", "100");
    ck_assert_double_eq_tol(number_at(run, "regions/1/mpi_seconds"), 5, 1e-5);
    assert_json_at(run, "stacks/0/frames/1/function", "'app+0x2000'");
}
END_TEST

START_TEST(a_full_table_keeps_totals_and_says_so)
{
    add_rank(rank_record(0, 1, 100, RANK_SAMPLED | RANK_SITES_FULL));
    add_call("MPI_Send", 0, 0);
    add_site(site_record("MPI_Send", 1));
    add_site((struct bundle_site){.call = call_named("MPI_Send"), .kind = SITE_OTHER, .ns = NS(2)});
    json_t *run = run_of_records();
    assert_json_at(run, "calls/0/seconds", "3.0");
    assert_json_at(run, "sites/0/function", "'(other)'");
    assert_mentions(json_at(run, "not_measured/what=Some call sites"), "full");
}
END_TEST

START_TEST(a_run_that_was_lost_in_scratch_is_named)
{
    add_record(&bundle_note_type, &(struct bundle_note){"a rank file was damaged"});
    json_t *report = report_of_records();
    assert_json_at(report, "job/complete", "false");
    assert_mentions(json_at(report, "job/problems"), "on n1, a rank file was damaged");
}
END_TEST

START_TEST(a_killed_run_names_its_open_calls)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 96;
    job.hung = true;
    struct synthetic_truth truth;
    json_t *run = fixture_run_of(&job, &truth);
    assert_json_at(run, "complete", "false");
    assert_json_at(run, "unfinished_ranks/rank_list", "'0-95'");
    assert_json_at(run, "open_calls/name=MPI_Allreduce/rank_count", "95");
    assert_json_at(run, "open_calls/0/min_seconds", "30.0");
    assert_json_at(json_array_get(json_at(run, "per_rank"), truth.slow_rank), "open_call", "null");
    ck_assert_str_ne(json_get_text(json_at(run, "verdict"), "grade"), "good");
}
END_TEST

START_TEST(an_idle_coupler_is_no_imbalance_of_the_solver)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 60;
    job.coupler_ranks = 20;
    json_t *run = fixture_run_of(&job, NULL);
    assert_json_at(run, "executables/name=coupler/rank_list", "'40-59'");
    ck_assert_double_lt(number_at(run, "efficiency/load_balance"), 0.7);
    ck_assert_double_gt(number_at(run, "executables/name=stencil/efficiency/load_balance"), 0.99);
    assert_json_at(run, "executables/name=coupler/calls/name=MPI_Allreduce/count", "60000");
    ck_assert_uint_eq(json_array_size(json_at(run, "executable_traffic")), 4);
    assert_mentions(json_at(run, "verdict"), "one executable waiting for another");
}
END_TEST

START_TEST(missing_nodes_are_named)
{
    const char *const missing[] = {"n7", NULL};
    struct error error;
    ck_assert_int_eq(aggregate(fixture_results, NULL, NULL, &error), -1);
    ck_assert_ptr_nonnull(strstr(error.text, "no data"));
    g_autoptr(json_t) record = json_pack("{ss}", "name", "melt");
    ck_assert_int_eq(aggregate(fixture_results, record, missing, &error), 0);
    g_autoptr(json_t) report = report_load(fixture_report_path, 0, &error);
    assert_json_at(report, "job/name", "'melt'");
    assert_json_at(report, "job/missing_nodes", "['n7']");
    assert_json_at(report, "job/complete", "false");
    assert_json_at(report, "runs", "[]");
}
END_TEST

/* Each run has one node, so no run lacks a rank when a bundle goes. */
START_TEST(a_bundle_that_was_removed_whole_is_named)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = job.ranks_per_node = 2;
    ck_assert_int_eq(synthetic_job_write(&job, fixture_results, NULL, NULL), 0);
    add_rank(rank_record(0, 1, 100, RANK_SAMPLED));
    ck_assert_uint_eq(json_array_size(json_at(report_of_records(), "runs")), 2);
    assert_json_at(fixture_aggregate(), "job/problems", "[]");

    g_autofree char *path = fixture_bundle_path("node0");
    ck_assert_int_eq(remove(path), 0);
    for (int again = 0; again < 2; again++) {
        json_t *report = fixture_aggregate();
        ck_assert(report_is_partial(report) && json_array_size(json_at(report, "runs")) == 1);
        assert_mentions(json_at(report, "job/problems"), "data of node0 that an earlier report");
    }
    /* A later step makes the file anew. */
    job.ranks = 1;
    ck_assert_int_eq(synthetic_job_write(&job, fixture_results, NULL, NULL), 0);
    assert_mentions(json_at(fixture_aggregate(), "job/problems"), "node0");

    ck_assert_int_eq(remove(path), 0);
    job.ranks = 2;
    ck_assert_int_eq(synthetic_job_write(&job, fixture_results, NULL, NULL), 0);
    assert_json_at(fixture_aggregate(), "job/problems", "[]");
}
END_TEST

START_TEST(a_report_is_not_replaced_by_one_of_nothing)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = job.ranks_per_node = 2;
    fixture_run_of(&job, NULL);
    g_autofree char *path = fixture_bundle_path("node0");
    ck_assert_int_eq(remove(path), 0);
    struct error error;
    ck_assert_int_eq(aggregate(fixture_results, NULL, (const char *[]){NULL}, &error), 0);
    assert_json_at(fixture_aggregate(), "runs/0/ranks", "2");
}
END_TEST

START_TEST(a_damaged_bundle_gives_a_partial_report)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 12;
    job.ranks_per_node = 4;
    ck_assert_int_eq(synthetic_job_write(&job, fixture_results, NULL, NULL), 0);
    g_autofree char *path = fixture_bundle_path("node1"), *bytes = NULL;
    gsize size;
    g_file_get_contents(path, &bytes, &size, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    gint32 at = g_rand_int_range(random, 64, (gint32)size);
    bytes[at] ^= 0x10;
    g_file_set_contents(path, bytes, _i % 2 == 0 ? (gssize)size : at, NULL);

    json_t *report = fixture_aggregate();
    assert_json_at(report, "job/complete", "false");
    assert_mentions(json_at(report, "job/problems"), "node1.bundle");
    assert_json_at(report, "runs/0/missing_ranks/rank_list", "'4-7'");
    assert_json_at(report, "runs/0/calls/name=MPI_Allreduce/count", "24000");
}
END_TEST

START_TEST(a_newer_record_gives_a_partial_report)
{
    struct bundle_type newer = bundle_site_type;
    newer.version++;
    struct bundle_site site = site_record("MPI_Send", 1);
    add_rank(rank_record(0, 1, 100, RANK_SAMPLED));
    add_call("MPI_Send", 0, 0);
    add_record(&newer, &site);
    json_t *report = report_of_records();
    assert_json_at(report, "job/complete", "false");
    assert_mentions(json_at(report, "job/problems"), "newer");
    assert_json_at(report, "runs/0/complete", "false");
    assert_json_at(report, "runs/0/mpi_seconds", "null");
}
END_TEST

/* Mostly small, so that records refer to one another, and now and then extreme. */
static uint64_t wild(GRand *random)
{
    static const uint64_t extremes[] = {INT32_MAX - 1, UINT32_MAX, INT64_MAX, UINT64_MAX};
    int kind = g_rand_int_range(random, 0, 20);
    if (kind < 4)
        return extremes[kind];
    return kind < 8 ? NS(g_rand_double(random) * 20) : (uint64_t)g_rand_int_range(random, 0, 4);
}

static void add_wild_rank(GRand *random)
{
    struct bundle_rank rank =
        rank_record(g_rand_int_range(random, 0, 4), 4, 100, g_rand_int(random));
    rank.plan = g_rand_boolean(random) ? "ratio:ratio=7000000000000000000" : "?";
    rank.state = (uint32_t)g_rand_int_range(random, RANK_STARTED, RANK_FINALIZED + 1);
    rank.size = g_rand_int_range(random, 0, 8) == 0 ? (int32_t)wild(random) : 4;
    rank.lanes = (uint32_t)wild(random);
    rank.paused_ns = wild(random);
    rank.finalize_entered_at += wild(random);
    add_rank(rank);
    if (g_rand_boolean(random))
        add_call("MPI_Send", 0, g_rand_double(random) * 2);
    struct bundle_looks looks = {.looks = wild(random),
                                 .effective_looks = wild(random),
                                 .looked_ns = wild(random),
                                 .inside_ns = wild(random),
                                 .late_looks = wild(random),
                                 .bin_ns = wild(random),
                                 .bins = BUNDLE_SERIES_BINS};
    looks.inside_ns = MIN(looks.inside_ns, looks.looked_ns);
    add_record(&bundle_looks_type, &looks);
    for (int i = g_rand_int_range(random, 0, 4); i > 0; i--) {
        add_record(&bundle_region_type, &(struct bundle_region){"r", 0, wild(random), wild(random),
                                                                wild(random), wild(random)});
        add_record(&bundle_stack_type, &(struct bundle_stack){0});
        add_site((struct bundle_site){.call = call_named(i > 1 ? "MPI_Test" : "MPI_Send"),
                                      .region = (uint32_t)wild(random),
                                      .stack = (uint32_t)wild(random),
                                      .count = wild(random),
                                      .ns = wild(random),
                                      .bytes_sent = wild(random),
                                      .ns_variance = (double)wild(random)});
        add_record(&bundle_pair_type,
                   &(struct bundle_pair){(int32_t)(wild(random) >> 1 & INT32_MAX), wild(random),
                                         wild(random), wild(random), wild(random)});
        add_record(&bundle_open_call_type,
                   &(struct bundle_open_call){.call = call_named("MPI_Recv"),
                                              .peer = (int32_t)(wild(random) & INT32_MAX)});
    }
}

START_TEST(senseless_records_give_a_readable_report)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int i = 0; i < 200; i++)
        add_wild_rank(random);
    json_t *report = report_of_records(), *runs = json_at(report, "runs");
    ck_assert_uint_gt(json_array_size(runs), 10);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        double balance = json_get_number(json_at(run, "efficiency"), "load_balance");
        ck_assert(!(balance < 0 || balance > 1 || json_get_number(run, "mpi_share") > 1.00001));
        g_autoptr(json_t) alone = json_pack("{s{}s[O]}", "job", "runs", run);
        g_autoptr(GString) text = g_string_new(NULL);
        render_summary(alone, text);
        ck_assert_ptr_nonnull(strstr(text->str, "Sampled: "));
    }
}
END_TEST

Suite *aggregate_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("aggregate", &tests);
    tcase_add_test(tests, every_rank_sampled_gives_measured_figures);
    tcase_add_test(tests, an_unknown_abi_has_counts_and_looks_only);
    tcase_add_test(tests, a_call_of_unsampled_ranks_is_never_zero);
    tcase_add_test(tests, a_run_too_short_for_looks_rests_on_its_sample);
    tcase_add_test(tests, a_run_too_short_for_findings_says_so);
    tcase_add_test(tests, overlapping_threads_count_once);
    tcase_add_loop_test(tests, a_preempted_poll_gives_way_to_the_looks, 0, 2);
    tcase_add_test(tests, polls_whose_preemptions_went_untimed_give_way_too);
    tcase_add_test(tests, pauses_are_left_out);
    tcase_add_test(tests, regions_and_stacks_add_up_over_ranks);
    tcase_add_test(tests, a_full_table_keeps_totals_and_says_so);
    tcase_add_test(tests, a_run_that_was_lost_in_scratch_is_named);
    tcase_add_test(tests, a_killed_run_names_its_open_calls);
    tcase_add_test(tests, an_idle_coupler_is_no_imbalance_of_the_solver);
    tcase_add_test(tests, missing_nodes_are_named);
    tcase_add_test(tests, a_bundle_that_was_removed_whole_is_named);
    tcase_add_test(tests, a_report_is_not_replaced_by_one_of_nothing);
    tcase_add_loop_test(tests, a_damaged_bundle_gives_a_partial_report, 0, 10);
    tcase_add_test(tests, a_newer_record_gives_a_partial_report);
    tcase_add_loop_test(tests, senseless_records_give_a_readable_report, 0, 10);
    return suite;
}
