/* Comparing reports whose figures are known. */
#include <check.h>
#include <math.h>
#include <string.h>

#include "aggregator/diff/diff.h"
#include "aggregator/json.h"

/* Figures are rounded to 7 digits. */
#define assert_near(actual, expected) ck_assert_double_eq_tol(actual, expected, 1e-6)

/* A report of one run, from its members with ' for ". */
static json_t *report_of(const char *members)
{
    g_autofree char *text = g_strdup_printf("{'job':{},'runs':[{'number':1,%s}]}", members);
    json_t *report = json_loads(g_strdelimit(text, "'", '"'), 0, NULL);
    ck_assert_msg(report != NULL, "%s", text);
    return report;
}

static json_t *compare(const char *run_a, const char *run_b)
{
    g_autoptr(json_t) a = report_of(run_a);
    g_autoptr(json_t) b = report_of(run_b);
    return diff_jobs((struct diff_side){a, 0}, (struct diff_side){b, 0}, NULL);
}

static json_t *row_of(json_t *diff, const char *table, size_t index)
{
    return json_array_get(json_object_get(diff, table), index);
}

static void assert_text_holds(json_t *diff, const char *part)
{
    g_autoptr(GString) text = g_string_new(NULL);
    diff_append_text(text, diff, false);
    ck_assert_msg(strstr(text->str, part) != NULL, "no '%s' in:\n%s", part, text->str);
}

START_TEST(more_ranks_give_speedup_and_scaling_efficiency)
{
    g_autoptr(json_t) diff = compare("'ranks':4,'seconds':120,'complete':true",
                                     "'ranks':16,'seconds':40,'complete':true");
    assert_near(json_get_number(diff, "speedup"), 3);
    assert_near(json_get_number(json_object_get(diff, "scaling_efficiency"), "strong"), 0.75);
    assert_text_holds(diff, "Speed-up 3.00: B took 67% less time than A.");
    assert_text_holds(diff, "from 4 to 16 ranks: 75%");
    assert_text_holds(diff, "By function (CPU time outside MPI): not measured, because");
}
END_TEST

START_TEST(a_job_that_was_cut_short_is_not_faster)
{
    g_autoptr(json_t) diff = compare("'ranks':4,'seconds':120,'complete':true",
                                     "'ranks':8,'seconds':1,'complete':false");
    ck_assert(json_is_null(json_object_get(diff, "speedup")));
    ck_assert(json_is_null(json_object_get(diff, "scaling_efficiency")));
    assert_text_holds(diff, "Speed-up: not measured, because");
}
END_TEST

START_TEST(calls_compare_per_rank_and_largest_change_first)
{
    g_autoptr(json_t) diff =
        compare("'ranks':2,'calls':[{'name':'MPI_Send','count':20,'seconds':20},"
                "{'name':'MPI_Bcast','count':2,'seconds':6},{'name':'MPI_Scan','seconds':null}]",
                "'ranks':4,'calls':[{'name':'MPI_Send','count':40,'seconds':44},"
                "{'name':'MPI_Scan','seconds':1}]");
    ck_assert_str_eq(json_get_text(row_of(diff, "calls", 0), "call"), "MPI_Bcast");
    assert_near(json_get_number(row_of(diff, "calls", 0), "change"), -3);
    assert_near(json_get_number(row_of(diff, "calls", 1), "change"), 1);
    assert_near(json_get_number(row_of(diff, "calls", 1), "count_b"), 10);
    ck_assert(json_is_null(json_object_get(row_of(diff, "calls", 2), "change")));
}
END_TEST

START_TEST(a_change_inside_the_intervals_is_noise)
{
    g_autoptr(json_t) diff =
        compare("'ranks':1,'calls':[{'name':'MPI_Send','seconds':10,'seconds_ci95':[7,13]}]",
                "'ranks':1,'calls':[{'name':'MPI_Send','seconds':12,'seconds_ci95':[8,16]}]");
    struct estimate change = json_get_estimate(row_of(diff, "calls", 0), "change");
    assert_near(change.low, -3);
    assert_near(change.high, 7);
    assert_text_holds(diff, "within the noise");
}
END_TEST

#define SITE(file, line, seconds)                                                                  \
    "{'call':'MPI_Recv','function':'f','file':'" file "','line':" #line ",'seconds':" #seconds "}"
#define SITES(ranks, list) "'ranks':" #ranks ",'sampled_ranks':[0],'sites':[" list "]"

START_TEST(sites_stay_paired_when_an_edit_moves_them)
{
    g_autoptr(json_t) diff = compare(
        SITES(1, SITE("/old/a.c", 12, 5) "," SITE("/old/a.c", 10, 1)),
        SITES(1, SITE("/new/a.c", 12, 1) "," SITE("/new/a.c", 14, 3) "," SITE("/new/a.c", 14, 4)));
    ck_assert_uint_eq(json_array_size(json_object_get(diff, "sites")), 2);
    assert_near(json_get_number(row_of(diff, "sites", 0), "line"), 14);
    assert_near(json_get_number(row_of(diff, "sites", 0), "change"), 2);
    assert_near(json_get_number(row_of(diff, "sites", 1), "change"), 0);
}
END_TEST

START_TEST(a_site_that_no_sampled_rank_reached_is_not_zero)
{
    const char *both = SITES(1, SITE("a.c", 10, 1) "," SITE("a.c", 20, 5));
    g_autoptr(json_t) all_sampled = compare(both, SITES(1, SITE("a.c", 10, 1)));
    assert_near(json_get_number(row_of(all_sampled, "sites", 0), "change"), -5);
    g_autoptr(json_t) some_sampled = compare(both, SITES(2, SITE("a.c", 10, 2)));
    ck_assert(json_is_null(json_object_get(row_of(some_sampled, "sites", 0), "seconds_b")));
    assert_text_holds(some_sampled, "not seen");
}
END_TEST

#define PROFILE(ranks, seconds, file)                                                              \
    "'cpu_profile':{'covered_ranks':" #ranks ",'seconds':" #seconds "},"                           \
    "'hotspots':[{'function':'=solve\\u001b[2J','file':'" file "','self_share':0.5}]"

START_TEST(functions_pair_by_name_which_stays_text)
{
    g_autoptr(json_t) diff = compare(PROFILE(2, 40, "a.c"), PROFILE(4, 48, "a.h"));
    assert_near(json_get_number(row_of(diff, "functions", 0), "change"), -4);
    assert_text_holds(diff, "=solve?[2J");
    g_autoptr(GString) csv = g_string_new(NULL);
    diff_append_csv(csv, diff);
    ck_assert_msg(strstr(csv->str, "\nfunctions,,'=solve?[2J,a.h,,,,10") != NULL, "%s", csv->str);
}
END_TEST

static json_t *random_report(GRand *random, double *total)
{
    json_t *report = report_of("'ranks':1,'sampled_ranks':[0],'sites':[]");
    json_t *sites = json_object_get(json_array_get(json_object_get(report, "runs"), 0), "sites");
    *total = 0;
    for (int left = g_rand_int_range(random, 1, 12); left > 0; left--) {
        int seconds = g_rand_int_range(random, 0, 1000);
        json_array_append_new(sites, json_pack("{ss ss si si}", "call", "MPI_Send", "function",
                                               g_rand_boolean(random) ? "f" : "g", "line",
                                               g_rand_int_range(random, 0, 6), "seconds", seconds));
        *total += seconds;
    }
    return report;
}

START_TEST(the_changes_add_up_to_the_whole_change)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 300; trial++) {
        double before, after, sum = 0;
        g_autoptr(json_t) a = random_report(random, &before);
        g_autoptr(json_t) b = random_report(random, &after);
        g_autoptr(json_t) diff =
            diff_jobs((struct diff_side){a, 0}, (struct diff_side){b, 0}, NULL);
        for (size_t i = 0; row_of(diff, "sites", i) != NULL; i++)
            sum += json_get_number(row_of(diff, "sites", i), "change");
        assert_near(sum, after - before);
    }
}
END_TEST

Suite *diff_suite(void);
Suite *diff_suite(void)
{
    Suite *suite = suite_create("diff");
    TCase *tests = tcase_create("diff");
    tcase_add_test(tests, more_ranks_give_speedup_and_scaling_efficiency);
    tcase_add_test(tests, a_job_that_was_cut_short_is_not_faster);
    tcase_add_test(tests, calls_compare_per_rank_and_largest_change_first);
    tcase_add_test(tests, a_change_inside_the_intervals_is_noise);
    tcase_add_test(tests, sites_stay_paired_when_an_edit_moves_them);
    tcase_add_test(tests, a_site_that_no_sampled_rank_reached_is_not_zero);
    tcase_add_test(tests, functions_pair_by_name_which_stays_text);
    tcase_add_test(tests, the_changes_add_up_to_the_whole_change);
    suite_add_tcase(suite, tests);
    return suite;
}
