#include <check.h>
#include <math.h>

#include "aggregator/json.h"
#include "sampler/collector/counters/counter_plan.h"
#include "sampler/collector/counters/meter.h"
#include "tests/unit/counted_job.h"

Suite *counters_suite(void);

static int resolve_letter(void *context, const char *name, struct error *error)
{
    (void)context;
    return strlen(name) == 1 && *name >= 'a' && *name <= 'c' ? *name - 'a'
                                                             : error_set(error, "no %s", name);
}

static double calculate(const char *text)
{
    struct formula formula;
    struct error error;
    if (formula_compile(text, resolve_letter, NULL, &formula, &error) < 0)
        return INFINITY;
    return formula_evaluate(&formula, (double[]){12, 3, 0});
}

START_TEST(formulas_follow_the_rules_of_arithmetic)
{
    ck_assert_double_eq(calculate("a - b - 2"), 7);
    ck_assert_double_eq(calculate("a/b/2"), 2);
    ck_assert_double_eq(calculate("1 + 2 * (a - b) / 1e1"), 2.8);
    ck_assert_double_nan(calculate("1 - a / c"));
    static const char *const bad[] = {"", "a +", "(a", "a)", "a b", "d", "a ** b", "$(a)"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(isinf(calculate(bad[i])), "%s was accepted", bad[i]);
}
END_TEST

/* Appends a random formula, and returns its value. */
static double make_formula(GRand *random, GString *text, int depth)
{
    if (depth == 0) {
        int number = g_rand_int_range(random, 1, 10);
        g_string_append_printf(text, "%d", number);
        return number;
    }
    g_string_append_c(text, '(');
    double left = make_formula(random, text, g_rand_int_range(random, 0, depth));
    int operation = g_rand_int_range(random, 0, 3);
    g_string_append_c(text, "+-*"[operation]);
    double right = make_formula(random, text, depth - 1);
    g_string_append_c(text, ')');
    return (double[]){left + right, left - right, left * right}[operation];
}

START_TEST(random_formulas_are_right_and_cut_ones_refused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int i = 0; i < 500; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        double value = make_formula(random, text, 4);
        ck_assert_double_eq(calculate(text->str), value);
        g_string_truncate(text, g_rand_int_range(random, 0, (int)text->len));
        ck_assert(isinf(calculate(text->str)));
    }
    g_autofree char *deep = g_strnfill(100000, '(');
    ck_assert(isinf(calculate(deep)));
}
END_TEST

static const char *const event_files[] = {
    "generic",     "zen2",        "zen3",        "zen4",           "zen5",          "skylake",
    "cascadelake", "icelake",     "kunpeng920",  "sapphirerapids", "emeraldrapids", "graniterapids",
    "neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2",
};

START_TEST(every_event_gets_a_group_that_fits)
{
    struct event_set *set = load_test_set(&zen3, event_files[_i]);
    counter_plan_on_paper(set, true);
    unsigned used[EVENT_LIMIT] = {0};
    for (unsigned i = 0; i < set->event_count; i++) {
        ck_assert((set->events[i].group >= 0) == (set->events[i].kind == EVENT_CORE));
        if (set->events[i].group >= 0)
            used[set->events[i].group] += set->events[i].counters;
    }
    for (unsigned group = 0; group < set->group_count; group++)
        ck_assert_uint_le(used[group] + 2, set->counters);
    ck_assert_int_eq(set->events[0].group, set->events[1].group);

    g_autofree char *description = event_set_describe(set);
    struct event_set *copy = event_set_from_description(description, NULL);
    g_autofree char *again = event_set_describe(copy);
    ck_assert_str_eq(again, description);
    event_set_destroy(copy);
    event_set_destroy(set);
}
END_TEST

START_TEST(the_processor_is_found_in_cpuinfo)
{
    g_autofree char *folder = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "cpuinfo", NULL);
    static const char *const machines[][3] = {
        {"processor\t: 0\nCPU implementer\t: 0x48\nCPU part\t: 0xd01\n", "kunpeng920", ""},
        {"vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Xeon 6248 \nmodel\t\t: 85\n"
         "stepping\t: 7\n",
         "cascadelake", "Xeon 6248"},
        {"processor\t: 0\ncpu\t\t: POWER9\nmodel\t\t: 8335-GTH\n", "generic", ""},
    };
    g_file_set_contents(path, machines[_i][0], -1, NULL);
    struct processor processor = processor_read(path);
    struct event_set *set = load_test_set(&processor, "");
    ck_assert_str_eq(set->file, machines[_i][1]);
    ck_assert_str_eq(set->brand, machines[_i][2]);
    event_set_destroy(set);
    remove_results(folder);
}
END_TEST

START_TEST(a_zero_that_cannot_be_true_is_not_counted)
{
    static const struct {
        const struct processor *processor;
        double cycles, instructions;
        const char *key;
        bool is_dropped;
    } cases[] = {
        {&zen3, 9e9, 0, "instructions", true},        {&zen3, 9e9, 0, "branches", true},
        {&zen3, 9e9, 9e9, "branches", false},         {&zen3, 0, 0, "instructions", false},
        {&kunpeng, 9e9, 9e9, "backend_stalls", true}, {&kunpeng, 9e9, 9e9, "vector_ops", false},
    };
    struct event_set *set = load_test_set(cases[_i].processor, "");
    struct counter_counts counts = {0};
    const struct event_count *judged = NULL;
    for (unsigned i = 0; i < set->event_count; i++) {
        const char *key = set->events[i].key;
        counts.events[i] =
            (struct event_count){g_str_equal(key, "cycles")         ? cases[_i].cycles
                                 : g_str_equal(key, "instructions") ? cases[_i].instructions
                                                                    : 0,
                                 1};
        judged = g_str_equal(key, cases[_i].key) ? &counts.events[i] : judged;
    }
    meter_drop_false_zeros(set, &counts);
    ck_assert(judged != NULL && (judged->coverage == COVERAGE_NONE) == cases[_i].is_dropped);
    event_set_destroy(set);
}
END_TEST

static json_t *node_type(const json_t *run, size_t index)
{
    return json_array_get(json_object_get(json_object_get(run, "counters"), "node_types"), index);
}

static json_t *metric(const json_t *type, const char *name)
{
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(type, "metrics"), i, row)
    {
        if (g_str_equal(json_get_text(row, "name"), name))
            return row;
    }
    return NULL;
}

#define assert_metric(type, name, expected)                                                        \
    ck_assert_double_eq_tol(json_get_number(metric(type, name), "value") / (expected), 1, 1e-6)

static const struct counted_node mixed_job[] = {
    {&skylake, 2,
     .counts =
         "instructions=4e11 cycles=2e11 cpu_ns=1e11 fp1=1e9@0.25 fp2=1e9@0.25 fp4=1e9 fp8=1e9 "
         "fp16=1e9 frontend_slots=8e10 issued=4e11 recovery_cycles=2e10 l3_misses=1e9 "
         "l3_accesses=4e9 branches=0 branch_misses=0 dram_reads=3e10 dram_writes=1e10",
     .placement = {.cores = 1,
                   .numa_nodes = 1,
                   .threads = 3,
                   .busy_threads = 1,
                   .peak_memory_bytes = 1 << 30}},
    {&kunpeng, 3, .counts = "instructions=1e11 cycles=2e11 dram_reads=1e10 dram_writes=1e10"},
    {&zen4, 1, .counts = "instructions=3e11 cycles=1e11 backend_slots=1.5e11 flops=5e11"},
    {&zen4, 1, .counts = "instructions=3e11 cycles=3e11 backend_slots=4.5e11"},
    {0},
};

static void check_mixed_job(const json_t *run)
{
    const json_t *xeon = node_type(run, 0), *arm = node_type(run, 1), *epyc = node_type(run, 2);
    ck_assert_ptr_null(node_type(run, 3));
    assert_metric(xeon, "ipc", 2);
    assert_metric(xeon, "clock_rate", 2e9);
    assert_metric(xeon, "flop_rate", 3.1e8);
    assert_metric(xeon, "vector_share", 0.8);
    assert_metric(xeon, "frontend_bound", 0.1);
    assert_metric(xeon, "backend_bound", 0.3);
    assert_metric(xeon, "l3_miss_rate", 0.25);
    assert_metric(xeon, "memory_bandwidth", 6.4e8);
    assert_metric(xeon, "node_memory_bandwidth", 2.56e10);
    ck_assert_str_eq(json_get_text(metric(xeon, "node_memory_bandwidth"), "scope"), "node");
    ck_assert(json_is_true(json_object_get(metric(xeon, "flop_rate"), "scaled")));
    ck_assert(json_is_false(json_object_get(metric(xeon, "ipc"), "scaled")));

    ck_assert_str_eq(json_get_text(arm, "processor"), "Kunpeng 920");
    assert_metric(arm, "ipc", 0.5);
    assert_metric(arm, "node_memory_bandwidth", 6.4e9);

    ck_assert_double_eq(json_get_number(epyc, "nodes"), 2);
    assert_metric(epyc, "ipc", 1.5);
    assert_metric(epyc, "backend_bound", 0.25);
    assert_metric(epyc, "flop_rate", 5e9);
    ck_assert_double_eq(json_get_number(metric(epyc, "ipc"), "min"), 1);
    ck_assert_double_eq(json_get_number(metric(epyc, "ipc"), "max"), 3);

    const json_t *absent[] = {metric(arm, "flop_rate"), metric(xeon, "l2_miss_rate"),
                              metric(xeon, "branch_miss_rate")};
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++) {
        ck_assert(json_is_null(json_object_get(absent[i], "value")));
        ck_assert_ptr_nonnull(json_get_text(absent[i], "not_measured"));
    }
    const json_t *first_rank = json_array_get(json_object_get(run, "per_rank"), 0);
    ck_assert_double_eq(json_get_number(first_rank, "peak_memory_bytes"), 1 << 30);
}

START_TEST(recorded_counts_give_metrics_by_node_type)
{
    g_autoptr(json_t) run = counted_job_run(mixed_job);
    check_mixed_job(run);
}
END_TEST

START_TEST(the_frozen_sample_is_read)
{
    g_autofree char *sample =
        g_build_filename(g_getenv("SOURCE_DIR"), "tests/samples/counters-1", NULL);
    g_autoptr(json_t) run = first_run_of(sample);
    check_mixed_job(run);
}
END_TEST

Suite *counters_suite(void)
{
    Suite *suite = suite_create("counters");
    TCase *tests = tcase_create("counters");
    tcase_add_test(tests, formulas_follow_the_rules_of_arithmetic);
    tcase_add_test(tests, random_formulas_are_right_and_cut_ones_refused);
    tcase_add_loop_test(tests, every_event_gets_a_group_that_fits, 0, G_N_ELEMENTS(event_files));
    tcase_add_loop_test(tests, a_zero_that_cannot_be_true_is_not_counted, 0, 6);
    tcase_add_loop_test(tests, the_processor_is_found_in_cpuinfo, 0, 3);
    tcase_add_test(tests, recorded_counts_give_metrics_by_node_type);
    tcase_add_test(tests, the_frozen_sample_is_read);
    suite_add_tcase(suite, tests);
    return suite;
}
