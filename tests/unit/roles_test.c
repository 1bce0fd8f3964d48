/* Reports on ranks and threads with other roles than computing: managers, servers and helpers. */
#include "aggregator/findings/rules.h"
#include "sampler/collector/counters/counter_records.h"
#include "tests/unit/report_records.h"

Suite *roles_suite(void);

/* A sampled rank of a run of 10 s. Without a cpu_share it gets no placement. */
struct role {
    const char *call;
    double mpi_seconds, cpu_share;
    uint32_t busy_threads, lanes;
};

static void add_role(int32_t rank, int32_t size, struct role role)
{
    struct bundle_rank record = rank_record(rank, size, 100, RANK_SAMPLED);
    record.lanes = MAX(role.lanes, 1);
    record.flags |= role.lanes > 1 ? RANK_THREADED : 0;
    add_rank(record);
    add_call(role.call, 0, 0);
    add_site(site_record(role.call, role.mpi_seconds));
    if (role.cpu_share == 0)
        return;
    uint32_t threads = MAX(role.busy_threads, 1);
    add_record(&placement_record_type,
               &(struct placement_record){"0",
                                          "0",
                                          {.cores = threads,
                                           .threads = threads,
                                           .busy_threads = threads,
                                           .crowd_threads = threads,
                                           .cpu_ns = NS(10 * role.cpu_share * threads),
                                           .age_ns = NS(10)}});
}

static char *kinds_of(json_t *run)
{
    GString *kinds = g_string_new(NULL);
    size_t i;
    json_t *finding;
    json_array_foreach(json_at(run, "findings"), i, finding)
    {
        g_string_append_printf(kinds, "%s%s", i > 0 ? " " : "", json_get_text(finding, "kind"));
    }
    return g_string_free(kinds, FALSE);
}

START_TEST(a_waiting_manager_loses_only_its_own_core)
{
    add_role(0, 4, (struct role){"MPI_Recv", 10, .cpu_share = 1});
    for (int rank = 1; rank < 4; rank++)
        add_role(rank, 4, (struct role){"MPI_Send", 0, 1, .busy_threads = _i == 0 ? 32 : 1});
    json_t *run = run_of_records();
    ck_assert_double_eq_tol(number_at(run, "core_hours_lost"), 10.0 / 3600, 1e-7);
    g_autofree char *kinds = kinds_of(run);
    ck_assert_str_eq(kinds, _i == 0 ? "" : "load_imbalance");
    assert_json_at(run, "verdict/grade", _i == 0 ? "'good'" : "'fair'");
}
END_TEST

/* One that sleeps without polling may be waiting for a file or a GPU. */
START_TEST(a_manager_that_sleeps_between_polls_has_no_work)
{
    add_role(0, 8, (struct role){_i == 0 ? "MPI_Iprobe" : "MPI_Recv", 0, .cpu_share = 0.01});
    for (int rank = 1; rank < 8; rank++)
        add_role(rank, 8, (struct role){"MPI_Allreduce", 4, .cpu_share = 1});
    json_t *run = run_of_records();
    g_autofree char *kinds = kinds_of(run);
    ck_assert_str_eq(kinds, _i == 0 ? "collective_wait" : "load_imbalance");
    ck_assert((number_at(run, "most_loaded/0/rank") == 0) == (_i == 1));
    ck_assert_double_eq_tol(number_at(run, "efficiency/load_balance"), _i == 0 ? 1 : 0.65, 1e-6);
    ck_assert_double_eq_tol(number_at(run, "efficiency/parallel"), _i == 0 ? 0.6 : 0.65, 1e-6);
}
END_TEST

START_TEST(workers_that_sleep_between_polls_still_have_loads)
{
    for (int rank = 0; rank < 4; rank++)
        add_role(rank, 4, (struct role){"MPI_Test", rank == 0 ? 0 : 8, .cpu_share = 0.01});
    ck_assert_double_eq_tol(number_at(run_of_records(), "efficiency/load_balance"), 0.4, 1e-6);
}
END_TEST

START_TEST(a_thread_that_waits_in_mpi_beside_busy_ones_is_no_known_loss)
{
    for (int rank = 0; rank < 4; rank++)
        add_role(rank, 4, (struct role){"MPI_Barrier", 9, 1, 32, .lanes = _i == 0 ? 2 : 1});
    json_t *run = run_of_records();
    assert_json_at(run, "verdict/grade", _i == 0 ? "'unknown'" : "'poor'");
    ck_assert(json_is_null(json_at(run, "core_hours_lost")) == (_i == 0));
    ck_assert((json_array_size(json_at(run, "findings")) == 0) == (_i == 0));
}
END_TEST

START_TEST(cores_that_a_binding_left_idle_hide_no_imbalance)
{
    for (int rank = 0; rank < 4; rank++) {
        add_role(rank, 4, (struct role){"MPI_Barrier", rank == 0 ? 0 : 4, .cpu_share = 0});
        add_record(&placement_record_type, &(struct placement_record){"0",
                                                                      "0",
                                                                      {.cores = 1,
                                                                       .threads = 1,
                                                                       .busy_threads = 1,
                                                                       .crowd_ranks = 2,
                                                                       .crowd_threads = 2,
                                                                       .crowd_cpus = 2,
                                                                       .node_cores = 4,
                                                                       .allocated_cores = 4,
                                                                       .covered_cores = 2,
                                                                       .node_threads = 4,
                                                                       .ran_ns = NS(10),
                                                                       .age_ns = NS(10)}});
    }
    g_autofree char *kinds = kinds_of(run_of_records());
    ck_assert_str_eq(kinds, "bad_binding load_imbalance");
}
END_TEST

/* Two servers on each of three nodes, beside a model that computes meanwhile, or in turn. */
START_TEST(a_server_s_node_is_slow_only_if_the_model_waits_for_it)
{
    struct node nodes[] = {{.host = "n0"}, {.host = "n1"}, {.host = "n2"}};
    struct rank ranks[7];
    struct executable servers = {.ranks = g_ptr_array_new()}, model = {.ranks = g_ptr_array_new()};
    struct run run = {.seconds = 100, .ranks = g_ptr_array_new(), .executables = g_ptr_array_new()};
    g_ptr_array_add(run.executables, &servers);
    g_ptr_array_add(run.executables, &model);
    for (int i = 0; i < 7; i++) {
        double seconds = i == 6 ? (_i == 0 ? 95 : 60) : i < 2 ? 39 : 20;
        ranks[i] = (struct rank){.node = &nodes[i / 2 % 3],
                                 .rank = i,
                                 .seconds = 100,
                                 .cores = 1,
                                 .mpi_seconds = 100 - seconds,
                                 .compute_seconds = seconds};
        g_ptr_array_add(run.ranks, &ranks[i]);
        g_ptr_array_add(i < 6 ? servers.ranks : model.ranks, &ranks[i]);
    }
    const struct facts facts = facts_gather(&run, NULL);
    struct finding *finding = find_slow_node(&facts);
    ck_assert((finding != NULL) == (_i == 1));
    finding_destroy(finding);
    g_ptr_array_unref(servers.ranks);
    g_ptr_array_unref(model.ranks);
    g_ptr_array_unref(run.executables);
    g_ptr_array_unref(run.ranks);
}
END_TEST

Suite *roles_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("roles", &tests);
    tcase_add_loop_test(tests, a_waiting_manager_loses_only_its_own_core, 0, 2);
    tcase_add_loop_test(tests, a_manager_that_sleeps_between_polls_has_no_work, 0, 2);
    tcase_add_loop_test(tests, a_thread_that_waits_in_mpi_beside_busy_ones_is_no_known_loss, 0, 2);
    tcase_add_loop_test(tests, a_server_s_node_is_slow_only_if_the_model_waits_for_it, 0, 2);
    tcase_add_test(tests, workers_that_sleep_between_polls_still_have_loads);
    tcase_add_test(tests, cores_that_a_binding_left_idle_hide_no_imbalance);
    return suite;
}
