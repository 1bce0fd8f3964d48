/* Findings on jobs that cannot be run here: large ones, and ones with a PMU or NUMA nodes. */
#include <check.h>

#include "aggregator/findings/rules.h"
#include "tests/generator/synthetic_job.h"
#include "tests/unit/counted_job.h"

Suite *findings_suite(void);

static json_t *run_synthetic(const struct synthetic_job *job, struct synthetic_truth *truth)
{
    g_autofree char *results = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    struct error error;
    ck_assert_msg(synthetic_job_write(job, results, truth, &error) == 0, "%s", error.text);
    json_t *run = first_run_of(results);
    remove_results(results);
    return run;
}

static json_t *finding_of(const json_t *run, const char *kind)
{
    size_t i;
    json_t *finding;
    json_array_foreach(json_object_get(run, "findings"), i, finding)
    {
        if (g_str_equal(json_get_text(finding, "kind"), kind))
            return finding;
    }
    return NULL;
}

static void assert_balanced(const json_t *run)
{
    ck_assert_ptr_null(finding_of(run, "load_imbalance"));
    ck_assert_ptr_null(finding_of(run, "slow_node"));
    ck_assert_ptr_null(finding_of(run, "serial_phase"));
}

START_TEST(the_largest_of_10000_noisy_shares_is_no_imbalance)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 10000;
    job.seed = _i;
    job.looks = _i % 2 == 0 ? 400 : 60;
    job.looks_shared = _i < 3 ? 0 : 0.9;
    g_autoptr(json_t) run = run_synthetic(&job, NULL);
    assert_balanced(run);
}
END_TEST

START_TEST(an_idle_coupler_is_no_imbalance)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.coupler_ranks = 300;
    g_autoptr(json_t) run = run_synthetic(&job, NULL);
    assert_balanced(run);
}
END_TEST

START_TEST(one_slow_rank_among_10000_is_named_with_the_way_to_sample_it)
{
    struct synthetic_job job = synthetic_job_defaults;
    struct synthetic_truth truth;
    job.ranks = 10000;
    job.looks = 2000;
    job.load = LOAD_ONE_SLOW;
    g_autoptr(json_t) run = run_synthetic(&job, &truth);
    const json_t *finding = finding_of(run, "load_imbalance");
    ck_assert_double_eq(json_get_number(finding, "rank_count"), 1);
    ck_assert_int_eq(json_integer_value(json_array_get(json_object_get(finding, "ranks"), 0)),
                     truth.slow_rank);
    g_autofree char *option = g_strdup_printf("--mpiprof=ranks=0-3+%u ", truth.slow_rank);
    ck_assert_ptr_nonnull(strstr(json_get_text(finding, "advice"), option));
}
END_TEST

START_TEST(a_slow_node_is_told_from_an_imbalance)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.looks = 2000;
    job.load = _i == 0 ? LOAD_SLOW_NODE : LOAD_HALVES;
    job.domain = ".example.org";
    g_autoptr(json_t) run = run_synthetic(&job, NULL);
    ck_assert((finding_of(run, "slow_node") != NULL) == (_i == 0));
    ck_assert((finding_of(run, "load_imbalance") != NULL) == (_i == 1));
    if (_i == 0)
        ck_assert(g_regex_match_simple("--exclude=node[0-9]+\\. ",
                                       json_get_text(finding_of(run, "slow_node"), "advice"), 0,
                                       0));
}
END_TEST

static const struct {
    struct counted_node node;
    const char *kind;
} counted[] = {
    {{&zen4, 4, .counts = "instructions=1e11 cycles=3e11 backend_slots=1.44e12 dram_fills=5e9"},
     "memory_bound"},
    {{&zen3, 4, .counts = "instructions=1e11 cycles=3e11 dram_fills=5e9"}, "memory_bound"},
    /* Fast on much data; and slow on divisions. */
    {{&zen4, 4, .counts = "instructions=9e11 cycles=3e11 backend_slots=3e11 dram_fills=5e9"}, NULL},
    {{&zen4, 4, .counts = "instructions=1e11 cycles=3e11 backend_slots=1.44e12 dram_fills=1e6"},
     NULL},
    {{&zen3,
      4,
      "",
      {.cores = 8, .numa_nodes = 2, .threads = 1, .busy_threads = 1, .node_threads = 4}},
     "bad_binding"},
    {{&zen3, 4, "", {.threads = 1, .node_memory_bytes = 95, .memory_limit_bytes = 100}},
     "memory_near_limit"},
    {{&zen3, 4, "", {.threads = 1, .node_memory_bytes = 80, .memory_limit_bytes = 100}}, NULL},
    /* A spike, and a scan of a mapped file. */
    {{&zen3,
      1,
      "",
      {.threads = 1, .peak_memory_bytes = 99, .mapped_file_bytes = 4, .memory_limit_bytes = 100}},
     "memory_near_limit"},
    {{&zen3,
      1,
      "",
      {.threads = 1, .peak_memory_bytes = 99, .mapped_file_bytes = 90, .memory_limit_bytes = 100}},
     NULL},
    {{&zen3, 4, "", {.threads = 1, .allocated_cores = 64, .covered_cores = 64, .node_threads = 4}},
     "idle_cores"},
    {{&zen3,
      4,
      "",
      {.threads = 1, .allocated_cores = 64, .covered_cores = 64, .node_threads = 4, .gpus = 4}},
     NULL},
};

START_TEST(recorded_counts_and_placements_raise_their_finding)
{
    g_autoptr(json_t) run = counted_job_run((struct counted_node[]){counted[_i].node, {0}});
    const json_t *findings = json_object_get(run, "findings");
    ck_assert_uint_eq(json_array_size(findings), counted[_i].kind != NULL);
    ck_assert_pstr_eq(json_get_text(json_array_get(findings, 0), "kind"), counted[_i].kind);
    if (_i == 0)
        ck_assert_double_eq_tol(json_get_number(json_array_get(findings, 0), "core_hours"),
                                0.8 * 4 * COUNTED_JOB_SECONDS / 3600, 1e-6);
}
END_TEST

START_TEST(ranks_on_siblings_are_told_to_bind_and_not_to_fill_the_idle_cores)
{
    struct counted_node nodes[] = {{&zen3,
                                    8,
                                    "",
                                    {.cores = 1,
                                     .threads = 1,
                                     .busy_threads = 1,
                                     .age_ns = 100,
                                     .crowd_ranks = 2,
                                     .crowd_threads = 2,
                                     .node_cores = 8,
                                     .allocated_cores = 8,
                                     .covered_cores = 4,
                                     .node_threads = 8,
                                     .crowd_cpus = 2,
                                     .ran_ns = 100}},
                                   {0}};
    g_autoptr(json_t) run = counted_job_run(nodes);
    ck_assert_ptr_null(finding_of(run, "idle_cores"));
    ck_assert_double_eq(json_get_number(finding_of(run, "bad_binding"), "share"), 0.5);
}
END_TEST

/* Two busy threads are bound to one of four cores. Times are in percent of the rank's life. */
static const struct {
    uint32_t crowd_cpus, ran, waited;
    const char *words; /* of the finding; NULL if there is none */
    double share;
} crowds[] = {
    {1, 100, 100, "for 50% of the time", 0.5},
    {1, 100, 40, "for 20% of the time", 0.2},
    {1, 40, 160, "for 50% of the time", 0.5}, /* other processes were there too */
    {1, 30, 2, NULL, NAN},
    {2, 200, 0, "hardware threads", NAN},
    {0, 0, 0, "cost was not measured", NAN},
};

START_TEST(a_crowd_costs_what_its_threads_waited)
{
    struct counted_node nodes[] = {{&zen3,
                                    1,
                                    "",
                                    {.cores = 1,
                                     .threads = 2,
                                     .busy_threads = 2,
                                     .age_ns = 100,
                                     .crowd_ranks = 1,
                                     .crowd_threads = 2,
                                     .node_cores = 4,
                                     .covered_cores = 1,
                                     .node_threads = 2,
                                     .crowd_cpus = crowds[_i].crowd_cpus,
                                     .ran_ns = crowds[_i].ran,
                                     .waited_ns = crowds[_i].waited}},
                                   {0}};
    g_autoptr(json_t) run = counted_job_run(nodes);
    const json_t *finding = finding_of(run, "bad_binding");
    ck_assert((finding != NULL) == (crowds[_i].words != NULL));
    if (finding == NULL)
        return;
    const char *text = json_get_text(finding, "text");
    ck_assert_msg(strstr(text, crowds[_i].words) != NULL, "%s", text);
    if (isnan(crowds[_i].share))
        ck_assert_double_nan(json_get_number(finding, "share"));
    else
        ck_assert_double_eq_tol(json_get_number(finding, "share"), crowds[_i].share, 1e-6);
}
END_TEST

/* In a run of 64 s, rank 0 computes throughout. The others wait, but for these shares. */
static const struct {
    int busy_in_first_40_seconds, busy_later; /* percent */
    bool serial;
} phases[] = {{0, 100, true}, {10, 20, false}, {0, 20, false}};

START_TEST(a_rank_that_is_always_busier_is_no_serial_phase)
{
    struct rank ranks[4];
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (int i = 0; i < 4; i++) {
        ranks[i] = (struct rank){.rank = i,
                                 .seconds = 64,
                                 .cores = 1,
                                 .looks = {.count = 6400, .bin_seconds = 1, .bins = 64}};
        for (int bin = 0; bin < 64; bin++) {
            int busy = bin < 40 ? phases[_i].busy_in_first_40_seconds : phases[_i].busy_later;
            ranks[i].looks.percent_inside[bin] = i == 0 ? 0 : 100 - busy;
            ranks[i].compute_seconds += i == 0 ? 1 : busy / 100.0;
        }
        g_ptr_array_add(list, &ranks[i]);
    }
    struct job job = {0};
    struct run run = {.job = &job, .size = 4, .seconds = 64, .ranks = list};
    struct finding *finding = find_serial_phase(&(struct facts){&run, .cores = 4});
    ck_assert((finding != NULL) == phases[_i].serial);
    finding_destroy(finding);
}
END_TEST

START_TEST(bytes_that_are_unknown_are_not_taken_for_none)
{
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    g_autoptr(json_t) json =
        json_pack("{s[{ss ss si si so s[{si}]}]}", "calls", "name", "MPI_Recv", "family",
                  "point_to_point", "count", 10, "seconds", 50, "bytes_received",
                  json_count(_i == 0 ? 80 : NAN), "sizes", "count", 10);
    struct run run = {.seconds = 50, .ranks = ranks};
    struct finding *finding =
        find_late_sender(&(struct facts){&run, json, .cores = 2, .rank_seconds = 100});
    ck_assert((finding != NULL) == (_i == 0));
    finding_destroy(finding);
}
END_TEST

/* One letter a rank: a digit receives from that rank, and the others are Barrier, Allreduce,
 * Waitall, file Input, Outside MPI, Sleeping, Dead, Finished and Missing. */
static const struct {
    const char *ranks;
    double stuck_seconds, longest_call_seconds; /* in a run of 1,000 s */
    const char *culprits;                       /* NULL: no hang */
    const char *words;
    unsigned counts[4]; /* of each routine, by rank */
} endings[] = {
    {"B231", 300, 1, "[1,2,3]", "1 -> 2 -> 3 -> 1", {0}},
    {"10OO", 700, 1, "[0,1]", "circle", {0}},
    {"BBAB", 300, 1, "[0,2]", "circle", {0}},
    {"12OO", 700, 1, "[2]", "may have hung", {50, 50, 50, 50}},
    {"BBBF", 300, 1, "[3]", "MPI_Finalize", {0}},
    {"BMBB", 300, 1, "[1]", "no data", {0}},
    {"BDBB", 700, 1, "[1]", "ended without", {0}},
    {"WWWW", 300, 1, "[0,1,2,3]", "wait for each other", {50, 50, 50, 50}},
    {"WWWW", 300, 1, "[2]", "call number 50 of MPI_Waitall", {52, 51, 50, 51}},
    {"WWWW", 300, 1, "[0,1,2,3]", "wait for each other", {50, 100, 100, 50}},
    {"AAWA", 300, 1, "[2]", "its match", {50, 50, 50, 50}},
    {"AAWA", 300, 1, "[2]", "skipped", {50, 50, 51, 50}},
    {"12W0", 300, 1, "[2]", "wait for rank 2, stuck in MPI_Waitall", {0}},
    {"BBIB", 300, 1, "[2]", "may have hung", {0}},
    {"BSBB", 990, 1, "[1]", "no CPU time", {1, 1, 1, 1}},
    {"BOBB", 990, 1, NULL, NULL, {1, 1, 1, 1}},
    {"BOOO", 990, 1, NULL, NULL, {65, 1, 1, 1}},
    {"BOOO", 700, 1, "[1,2,3]", "may have hung", {65, 20, 20, 20}},
    {"BSOB", 990, 1, NULL, NULL, {1, 1, 1, 1}},
    {"BBBB", 5, 1, NULL, NULL, {0}},
    {"BBBO", 300, 1, NULL, NULL, {50, 50, 50, 50}},
    {"BBBO", 700, 290, NULL, NULL, {50, 50, 50, 50}},
    {"OOOO", 900, 1, NULL, NULL, {0}},
};

static const char letters[] = "RBAWI";
static const char *const routines[] = {"MPI_Recv", "MPI_Barrier", "MPI_Allreduce", "MPI_Waitall",
                                       "MPI_File_read"};

static struct rank rank_that(char word, double stuck_seconds)
{
    const char *letter = strchr(letters, g_ascii_isdigit(word) ? 'R' : word);
    return (struct rank){
        .finished = word == 'F',
        .seconds = word == 'D' ? 1000 - stuck_seconds : 1000,
        .idle_seconds = word == 'D' ? 0 : stuck_seconds,
        .open_call = {letter != NULL ? routines[letter - letters] : NULL, g_ascii_digit_value(word),
                      .seconds = stuck_seconds},
        .call_count = G_N_ELEMENTS(routines),
    };
}

START_TEST(a_hang_names_who_is_waited_for)
{
    struct rank ranks[4];
    struct rank_call calls[4][G_N_ELEMENTS(routines)];
    float cpu_seconds[4];
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    struct job job = {0};
    struct run run = {.job = &job, .size = 4, .seconds = 1000, .ranks = list};
    for (int i = 0; i < 4; i++) {
        ranks[i] = rank_that(endings[_i].ranks[i], endings[_i].stuck_seconds);
        ranks[i].run = &run;
        ranks[i].flags = RANK_SAMPLED;
        ranks[i].index = ranks[i].rank = i;
        ranks[i].calls = calls[i];
        for (size_t call = 0; call < G_N_ELEMENTS(routines); call++) {
            job.calls[call] = call_info(call_id_of(routines[call]));
            calls[i][call] = (struct rank_call){endings[_i].counts[i], .call = call};
        }
        cpu_seconds[i] = endings[_i].ranks[i] == 'S' ? 1 : 1000;
        if (endings[_i].ranks[i] != 'M')
            g_ptr_array_add(list, &ranks[i]);
    }
    struct facts facts = {&run, .cores = 4, .cpu_seconds = cpu_seconds,
                          .longest_call_seconds = endings[_i].longest_call_seconds};
    g_autoptr(json_t) report = json_pack("{s{sf sf}}", "trace", "start", 0.0, "end", 999.5);
    facts.json = report;
    struct finding *finding = find_hang(&facts);
    ck_assert((finding != NULL) == (endings[_i].culprits != NULL));
    if (finding == NULL)
        return;
    g_autoptr(json_t) culprits = ranks_as_json(finding->ranks);
    g_autoptr(json_t) expected = json_loads(endings[_i].culprits, 0, NULL);
    ck_assert(json_equal(culprits, expected));
    ck_assert_double_eq(json_get_number(finding->moment, "end"), 999.5);
    g_autofree char *all = g_strjoin(" ", finding->title, finding->text, finding->advice, NULL);
    ck_assert_msg(strstr(all, endings[_i].words) != NULL, "%s", all);
    ck_assert_double_eq_tol(finding->core_seconds, 4 * endings[_i].stuck_seconds, 1e-6);
    finding_destroy(finding);
}
END_TEST

Suite *findings_suite(void)
{
    Suite *suite = suite_create("findings");
    TCase *tests = tcase_create("findings");
    tcase_add_loop_test(tests, the_largest_of_10000_noisy_shares_is_no_imbalance, 0, 6);
    tcase_add_test(tests, an_idle_coupler_is_no_imbalance);
    tcase_add_test(tests, one_slow_rank_among_10000_is_named_with_the_way_to_sample_it);
    tcase_add_loop_test(tests, a_crowd_costs_what_its_threads_waited, 0, G_N_ELEMENTS(crowds));
    tcase_add_test(tests, ranks_on_siblings_are_told_to_bind_and_not_to_fill_the_idle_cores);
    tcase_add_loop_test(tests, a_slow_node_is_told_from_an_imbalance, 0, 2);
    tcase_add_loop_test(tests, recorded_counts_and_placements_raise_their_finding, 0,
                        G_N_ELEMENTS(counted));
    tcase_add_loop_test(tests, bytes_that_are_unknown_are_not_taken_for_none, 0, 2);
    tcase_add_loop_test(tests, a_hang_names_who_is_waited_for, 0, G_N_ELEMENTS(endings));
    tcase_add_loop_test(tests, a_rank_that_is_always_busier_is_no_serial_phase, 0,
                        G_N_ELEMENTS(phases));
    suite_add_tcase(suite, tests);
    return suite;
}
