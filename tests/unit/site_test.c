#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/site/index.h"
#include "aggregator/site/overview.h"
#include "tests/unit/job_fixture.h"

#define FROZEN_LINE                                                                                \
    "1\t7.2\tmelt\tchem\tbatch\tTIMEOUT\tlmp\thang\t1700000000\t90000000\t4\t250000\t\t1\t"        \
    "14400000000\t14400000000\t3600000000\tP\tlmp\tMPICH 4\t14400000000\t14400000000\t"            \
    "3600000000\tC\tMPI_Send\t1000\t1500000\tC\tMPI_Recv\t5\t\t677c5cad"

static const struct job_query everything = {.since = NAN, .until = NAN, .rows = 2};

static void add_jobs(void)
{
    struct job_record record = fixture_record(1);
    index_add(fixture_job(&record, fixture_run("lmp", 100, 10, NULL), NULL), NULL);
    record = fixture_record(2);
    index_add(fixture_job(&record, fixture_run("lmp", 1, 0.5, NULL),
                          fixture_run("hpcc", 3, 2.5, "hang"), NULL),
              NULL);
    record = fixture_record(3);
    JOB_RECORD_SET(record.account, "=cmd()\t<b>\x1b[2J\n");
    index_add(fixture_job(&record, fixture_run("serial", 50, NAN, NULL), NULL), NULL);
}

static json_t *overview_of(const struct job_query *query, unsigned reading)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    ck_assert_int_eq(index_read(FIXTURE_USER_FOLDER, reading, lines, NULL), 0);
    struct overview *overview = overview_create(query);
    overview_add(overview, "ada", lines->str);
    return overview_finish(overview, 0);
}

static char *rendered(enum listing_format format, unsigned reading)
{
    struct job_query query = everything;
    query.format = format;
    g_autoptr(json_t) document = overview_of(&query, reading);
    GString *out = g_string_new(NULL);
    overview_render(document, &query, out);
    return g_string_free(out, FALSE);
}

static void assert_total(const struct job_query *query, const char *key, double expected)
{
    g_autoptr(json_t) document = overview_of(query, 0);
    ck_assert_double_eq_tol(json_get_number(json_object_get(document, "total"), key), expected,
                            1e-9);
}

START_TEST(sums_leave_out_what_was_not_measured)
{
    add_jobs();
    g_autofree char *csv = rendered(LISTING_CSV, 0);
    assert_contains(csv, "\ntotal,,3,154");
    assert_contains(csv, "\nusers,ada,3,154");
    assert_contains(csv, "\napplications,lmp,2,101");
    assert_contains(csv, "\nlibraries,Open MPI v4.1.4,2,104");
    assert_contains(csv, "\nfindings,hang,1,4");
    assert_contains(csv, "\ncalls,MPI_Send,2,,,,3000,4.5,");
    ck_assert(g_regex_match_simple("\napplications,serial,1,50[.0]*,,,", csv, 0, 0));
    ck_assert(g_regex_match_simple("most_lost,.*,1,ada.*\nmost_lost,.*,2,ada.*\n"
                                   "least_efficient,.*,2,ada,chem,hpcc.*\nleast_efficient,.*,1,ada",
                                   csv, 0, 0));
    assert_total(&everything, "core_hours_lost", 13);
    assert_total(&everything, "efficiency", 0.875);
}
END_TEST

START_TEST(dates_and_accounts_select)
{
    add_jobs();
    struct job_query query = everything;
    ck_assert_int_eq(query_parse_time("2023-11-14T22:13:22Z", false, &query.since, NULL), 0);
    assert_total(&query, "jobs", 2);
    query.account = "CHEM";
    assert_total(&query, "core_hours", 4);
    ck_assert_int_eq(query_parse_time("2023-11-13", true, &query.until, NULL), 0);
    ck_assert_int_eq(query_parse_time("2023-11-14", false, &query.since, NULL), 0);
    ck_assert_double_eq(query.until + 1, query.since);
    assert_total(&query, "jobs", 0);
    static const char *const bad[] = {"", "2023", "01/02/2024", "2023-02-30", "\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_int_eq(query_parse_time(bad[i], false, &query.since, NULL), -1);
}
END_TEST

START_TEST(users_text_stays_text)
{
    add_jobs();
    g_autofree char *csv = rendered(LISTING_CSV, 0), *html = rendered(LISTING_HTML, 0);
    g_autofree char *text = rendered(LISTING_TEXT, 0);
    assert_contains(csv, "'=cmd()");
    assert_contains(html, "=cmd()?&lt;b&gt;?[2J?");
    assert_contains(text, "=cmd()?<b>?[2J?");
}
END_TEST

START_TEST(the_index_is_used_renewed_and_pruned)
{
    add_jobs();
    struct job_record record = fixture_record(1);
    const char *results = fixture_job(&record, fixture_run("lmp", 200, 10, NULL), NULL);
    assert_total(&everything, "core_hours", 154);
    ck_assert_int_eq(index_add(results, NULL), 0);
    assert_total(&everything, "core_hours", 254);
    fixture_remove(FIXTURE_USER_FOLDER, "1");
    ck_assert_int_eq(index_refresh(FIXTURE_USER_FOLDER, NULL), 0);
    fixture_job(&record, fixture_run("lmp", 7, 1, NULL), NULL);
    assert_total(&everything, "core_hours", 61);
}
END_TEST

START_TEST(partial_reports_are_counted)
{
    add_jobs();
    struct job_record record = fixture_record(4);
    json_t *run = fixture_run("lmp", 1, 0.5, NULL);
    json_object_set_new(run, "missing_ranks", json_pack("{s:i}", "rank_count", 2));
    ck_assert_int_eq(index_add(fixture_job(&record, run, NULL), NULL), 0);
    assert_total(&everything, "partial", 1);
    g_autofree char *page = rendered(LISTING_HTML, 0);
    assert_contains(page, "Jobs that lack some of their data: 1.");
}
END_TEST

START_TEST(an_index_that_is_no_file_changes_nothing)
{
    add_jobs();
    g_autofree char *truth = rendered(LISTING_JSON, INDEX_REBUILD);
    fixture_remove(FIXTURE_USER_FOLDER, INDEX_NAME);
    ck_assert_int_eq(mkfifo(FIXTURE_USER_FOLDER "/" INDEX_NAME, 0600), 0);
    g_autofree char *answer = rendered(LISTING_JSON, 0);
    ck_assert_str_eq(answer, truth);
}
END_TEST

START_TEST(a_stored_line_is_still_read)
{
    char line[] = FROZEN_LINE;
    struct job_summary job;
    struct summary_part part;
    struct summary_call call;
    ck_assert(summary_check(line, strlen(line)) && summary_parse(line, &job));
    ck_assert_str_eq(job.folder, "7.2");
    ck_assert(job.seconds == 90 && job.mpi_share == 0.25 && isnan(job.array_task) &&
              job.is_partial);
    ck_assert(summary_next_part(&job, &part) && part.cost.used == 4 && part.cost.lost == 1);
    ck_assert(summary_next_call(&job, &call) && call.count == 1000 && call.seconds == 1.5);
    ck_assert(summary_next_call(&job, &call) && isnan(call.seconds));
    ck_assert(!summary_next_call(&job, &call));
}
END_TEST

START_TEST(mutated_lines_still_give_a_valid_page)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    const struct job_query query = {NAN, NAN, .rows = 1000, .format = LISTING_HTML};
    struct overview *overview = overview_create(&query);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) line = mutated(FROZEN_LINE, random);
        overview_add(overview, "ada", line->str);
    }
    g_autoptr(json_t) document = overview_finish(overview, 0);
    g_autoptr(GString) page = g_string_new(NULL);
    overview_render(document, &query, page);
    ck_assert(g_utf8_validate(page->str, -1, NULL));
    double jobs = json_get_number(json_object_get(document, "total"), "jobs");
    ck_assert(jobs > 100 && jobs < 4900);
}
END_TEST

Suite *site_suite(void);
Suite *site_suite(void)
{
    Suite *suite = suite_create("site");
    TCase *tests = tcase_create("site");
    tcase_add_checked_fixture(tests, store_fixture_create, store_fixture_destroy);
    tcase_add_test(tests, sums_leave_out_what_was_not_measured);
    tcase_add_test(tests, dates_and_accounts_select);
    tcase_add_test(tests, users_text_stays_text);
    tcase_add_test(tests, the_index_is_used_renewed_and_pruned);
    tcase_add_test(tests, partial_reports_are_counted);
    tcase_add_test(tests, an_index_that_is_no_file_changes_nothing);
    tcase_add_test(tests, a_stored_line_is_still_read);
    tcase_add_test(tests, mutated_lines_still_give_a_valid_page);
    suite_add_tcase(suite, tests);
    return suite;
}
