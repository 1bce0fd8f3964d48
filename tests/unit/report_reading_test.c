/* Reading a report, and turning figures and users' text into JSON, text and CSV. */
#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "aggregator/aggregate.h"
#include "aggregator/rank_set.h"
#include "aggregator/render/format.h"
#include "aggregator/render/render.h"
#include "aggregator/report.h"
#include "aggregator/symbols.h"
#include "tests/unit/report_fixture.h"

Suite *report_reading_suite(void);

static void write_small_report(void)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 12;
    job.runs = 2;
    fixture_run_of(&job, NULL);
}

static void assert_refused(const char *because)
{
    struct error error;
    ck_assert_ptr_null(report_load(fixture_report_path, 0, &error));
    ck_assert_msg(strstr(error.text, because) != NULL, "%s", error.text);
    ck_assert_ptr_nonnull(strstr(error.text, fixture_report_path));
}

START_TEST(loading_leaves_out_long_arrays)
{
    write_small_report();
    g_autoptr(json_t) whole = report_load(fixture_report_path, SIZE_MAX, NULL);
    for (int layout = 0; layout < 2; layout++) {
        g_autoptr(json_t) report = report_load(fixture_report_path, 2, NULL);
        ck_assert_uint_eq(json_array_size(json_at(report, "runs/1/per_rank")), 2);
        ck_assert(
            json_equal(json_at(report, "runs/1/per_rank/1"), json_at(whole, "runs/1/per_rank/1")));
        ck_assert(json_equal(json_at(report, "runs/1/sites"), json_at(whole, "runs/1/sites")));
        ck_assert_int_eq(json_dump_file(whole, fixture_report_path, JSON_INDENT(2)), 0);
    }
}
END_TEST

START_TEST(minor_runs_are_abridged_unless_asked_for)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 2;
    job.runs = 40;
    json_t *last = fixture_run_of(&job, NULL);
    assert_json_at(last, "abridged", "true");
    assert_json_at(last, "calls/name=MPI_Allreduce/count", "6000");
    ck_assert_ptr_null(json_object_get(last, "sites"));
    const struct report_parts wishes[] = {
        {.whole_run = 40}, {.whole_run = REPORT_EVERY_RUN}, {.key = "sites"}};
    for (size_t i = 0; i < G_N_ELEMENTS(wishes); i++) {
        g_autoptr(json_t) report = report_load_parts(fixture_report_path, wishes[i], NULL);
        ck_assert_uint_gt(json_array_size(json_at(report, "runs/39/sites")), 100);
        ck_assert_ptr_null(json_object_get(report_main_run(report), "abridged"));
    }
}
END_TEST

START_TEST(a_cut_or_altered_report_is_refused)
{
    write_small_report();
    g_autoptr(json_t) whole = report_load(fixture_report_path, SIZE_MAX, NULL);
    g_autofree char *bytes = NULL;
    gsize size;
    g_file_get_contents(fixture_report_path, &bytes, &size, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 50; trial++) {
        gint32 at = trial == 0 ? (gint32)size - 1 : g_rand_int_range(random, 1, (gint32)size);
        g_file_set_contents(fixture_report_path, bytes, at, NULL);
        assert_refused("cut short");
        bytes[at] ^= 0x04;
        g_file_set_contents(fixture_report_path, bytes, (gssize)size, NULL);
        /* zstd has a few bits that mean nothing. */
        g_autoptr(json_t) altered = report_load(fixture_report_path, SIZE_MAX, NULL);
        ck_assert(altered == NULL || json_equal(altered, whole));
        bytes[at] ^= 0x04;
    }
}
END_TEST

static int count_row(void *count, G_GNUC_UNUSED size_t run, G_GNUC_UNUSED const char *array,
                     G_GNUC_UNUSED const char *text, G_GNUC_UNUSED size_t length)
{
    ++*(size_t *)count;
    return false;
}

/* Returns the file, in which each long array fills several frames. */
static char *write_large_report(gsize *size)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 4000;
    job.looks = 4;
    ck_assert_int_eq(synthetic_job_write(&job, fixture_results, NULL, NULL), 0);
    ck_assert_int_eq(aggregate(fixture_results, NULL, NULL, NULL), 0);
    char *bytes = NULL;
    g_file_get_contents(fixture_report_path, &bytes, size, NULL);
    return bytes;
}

START_TEST(rows_that_nobody_wants_are_passed_over)
{
    gsize size;
    g_autofree char *bytes = write_large_report(&size);
    size_t count = 0;
    struct report_parts parts = {count_row, &count, "per_rank", .max_rows = 0};
    g_autoptr(json_t) outline = report_load_parts(fixture_report_path, parts, NULL);
    ck_assert_uint_eq(count, 4000);
    parts = (struct report_parts){keep_every_row, NULL, "per_rank", .max_rows = 2500};
    g_autoptr(json_t) report = report_load_parts(fixture_report_path, parts, NULL);
    ck_assert_uint_eq(json_array_size(json_at(report, "runs/0/per_rank")), 2500);
    assert_json_at(report, "runs/0/per_rank/2499/rank", "2499");
    assert_json_at(report, "runs/0/rank_details", "[]");

    /* Each frame is cut off in turn, and then altered: in its size if it is a mark. */
    unsigned unnoticed = 0;
    for (size_t at = 0, length; at < size; at += length) {
        length = ZSTD_findFrameCompressedSize(bytes + at, size - at);
        g_file_set_contents(fixture_report_path, bytes, (gssize)at, NULL);
        assert_refused("cut short");
        bytes[at + length / 2] ^= 0x10;
        g_file_set_contents(fixture_report_path, bytes, (gssize)size, NULL);
        bytes[at + length / 2] ^= 0x10;
        g_autoptr(json_t) altered = report_load(fixture_report_path, 0, NULL);
        ck_assert(altered == NULL || json_equal(altered, outline));
        unnoticed += altered != NULL && report_check(fixture_report_path, NULL) < 0;
    }
    ck_assert_uint_ge(unnoticed, 3);
}
END_TEST

START_TEST(other_files_are_refused)
{
    static const char *const files[][2] = {
        {"{\"schema\":2,\"job\":{},\"runs\":[]}", "newer mpiprof"},
        {"{\"name\":\"package\"}", "no mpiprof report"},
        {"#!/bin/sh\n", "no mpiprof report"},
        {"", "cut short"},
    };
    g_file_set_contents(fixture_report_path, files[_i][0], -1, NULL);
    assert_refused(files[_i][1]);
}
END_TEST

START_TEST(a_zstd_bomb_is_refused)
{
    enum {
        PIECE = 1 << 20
    };
    /* Far more than may be held, and less than that from a tiny file. */
    const int pieces = _i == 0 ? 100000 : 200;
    g_autofree char *text = g_strnfill(PIECE, '{');
    char frame[256];
    size_t size = ZSTD_compress(frame, sizeof frame, text, PIECE, 1);
    g_autoptr(GString) bomb = g_string_new(NULL);
    for (int i = 0; i < pieces; i++)
        g_string_append_len(bomb, frame, (gssize)size);
    g_file_set_contents(fixture_report_path, bomb->str, (gssize)bomb->len, NULL);
    assert_refused(_i == 0 ? "limit of 256 MiB" : "limit of 1000 times");
}
END_TEST

START_TEST(the_frozen_sample_still_reads)
{
    g_autofree char *path =
        g_build_filename(getenv("SOURCE_DIR"), "tests/samples/report-1.json.zst", NULL);
    struct error error;
    g_autoptr(json_t) report = report_load(path, SIZE_MAX, &error);
    ck_assert_msg(report != NULL, "%s", error.text);
    assert_json_at(report, "runs/0/calls/name=MPI_Allreduce/count", "36000");
    assert_json_at(report, "runs/0/per_rank/11/executable", "'coupler'");
    g_autoptr(GString) text = g_string_new(NULL);
    render_summary(report, text);
    ck_assert_ptr_nonnull(strstr(text->str, "Sampled: 6 of 12 ranks (ratio=50)"));
    ck_assert_ptr_nonnull(strstr(text->str, "36,000"));
}
END_TEST

START_TEST(the_frozen_sample_of_a_traced_run_still_reads)
{
    g_autofree char *path =
        g_build_filename(getenv("SOURCE_DIR"), "tests/samples/report-1-traced.json.zst", NULL);
    g_autoptr(json_t) report = report_load(path, 0, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    render_summary(report, text);
    ck_assert_ptr_nonnull(strstr(text->str, "late sender"));
    /* Its binaries are the distribution's. */
    ck_assert_ptr_nonnull(strstr(text->str, "debug packages of: libscalapack"));
    ck_assert_ptr_null(strstr(text->str, "Build with -g"));
}
END_TEST

START_TEST(figures_read_well)
{
    ck_assert_str_eq(format_count(1234567).text, "1,234,567");
    ck_assert_str_eq(format_count(999.6).text, "1,000");
    ck_assert_str_eq(format_seconds(0.01234).text, "12.3 ms");
    ck_assert_str_eq(format_seconds(0.99999).text, "1.00 s");
    ck_assert_str_eq(format_seconds(9000).text, "2.50 h");
    ck_assert_str_eq(format_bytes(1536).text, "1.50 KiB");
    ck_assert_str_eq(format_bytes(NAN).text, "-");
    ck_assert_str_eq(format_share(1e-5).text, "<0.1%");
    ck_assert_str_eq(format_share(0.996).text, "99.6%");
    ck_assert_str_eq(format_estimate((struct estimate){0.63, 0.61, 0.65}, format_share).text,
                     "63% (61% to 65%)");
    ck_assert_str_eq(format_estimate((struct estimate){0.63, 0.629, 0.631}, format_share).text,
                     "~63%");
    ck_assert_str_eq(format_estimate((struct estimate){NAN, NAN, NAN}, format_share).text,
                     "not measured");
    g_autoptr(GArray) set =
        g_array_append_vals(ranks_create(), ((int32_t[]){0, 1, 2, 7, 9, 10}), 6);
    g_autofree char *ranks = ranks_in_ranges(set, '+');
    ck_assert_str_eq(ranks, "0-2+7+9-10");
}
END_TEST

START_TEST(any_bytes_and_numbers_make_valid_json)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 2000; trial++) {
        char bytes[6] = {0};
        for (int i = 0; i < 5; i++)
            bytes[i] = (char)g_rand_int_range(random, 1, trial % 2 == 0 ? 128 : 256);
        double number = g_rand_double_range(random, -1, 1) * exp10(trial % 22 - 7);
        g_autoptr(GString) text = g_string_new("[");
        json_append_text(text, bytes);
        json_append_number(g_string_append_c(text, ','), number);
        g_autoptr(json_t) read = json_loads(g_string_append_c(text, ']')->str, 0, NULL);
        g_autoptr(json_t) expected = json_text(bytes);
        ck_assert_msg(json_equal(json_array_get(read, 0), expected), "%s", text->str);
        ck_assert_double_eq_tol(json_number_value(json_array_get(read, 1)), number,
                                1e-6 * MAX(1, fabs(number)));
    }
}
END_TEST

START_TEST(values_are_written_as_jansson_writes_them)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int trial = 0; trial < 2000; trial++) {
        double number = g_rand_double_range(random, -1, 1) * exp10(trial % 37 - 18);
        g_autoptr(json_t) value =
            json_pack("{s[offI]s{}s[sbn[]]}", "a", json_figure(number), number, round(number),
                      (json_int_t)number, "\"", "", "\t\xc3\xa9", trial % 2);
        g_autoptr(GString) text = g_string_new(NULL);
        json_append_value(text, value);
        g_autofree char *expected = json_dumps(value, JSON_REPORT_FLAGS);
        ck_assert_str_eq(text->str, expected);
    }
}
END_TEST

START_TEST(decimals_are_written_as_printf_writes_them)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int trial = 0; trial < 2000; trial++) {
        long long value =
            (long long)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> trial % 64;
        g_autoptr(GString) text = g_string_new(NULL);
        append_decimal(append_string(append_integer(text, value), " "), value, 3);
        g_autofree char *expected =
            g_strdup_printf("%lld %s%lld.%03lld", value, value < 0 ? "-" : "", llabs(value / 1000),
                            llabs(value % 1000));
        ck_assert_str_eq(text->str, expected);
    }
}
END_TEST

START_TEST(users_text_stays_text)
{
    g_autoptr(GString) out = g_string_new(NULL);
    text_append(out, "a\x1b[2J\n\xff\xc2\x9b\xe2\x80\xa8z\xc3\xa9\xe2\x80");
    ck_assert_str_eq(out->str, "a?[2J????z\xc3\xa9??");
    static const char *const fields[][2] = {{"=1+1", "'=1+1"},
                                            {" @x", "' @x"},
                                            {"\t=x", "?=x"},
                                            {"a,\"b\"", "\"a,\"\"b\"\"\""},
                                            {"a;=b", "\"a;=b\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        csv_append_text(g_string_truncate(out, 0), fields[i][0]);
        ck_assert_str_eq(out->str, fields[i][1]);
    }
}
END_TEST

START_TEST(symbols_are_readable)
{
    static const char *const names[][2] = {
        {"_ZN4grid5solveEid", "grid::solve"}, {"_ZN4grid5solveEid.cold", "grid::solve"},
        {"__grid_MOD_halo", "grid::halo"},    {"grid_mp_halo_", "grid::halo"},
        {"_QMgridPhalo", "grid::halo"},       {"solve.constprop.0", "solve"},
        {"main._omp_fn.0", "main._omp_fn.0"}, {"memcpy@@GLIBC_2.14", "memcpy"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *readable = symbol_demangle(names[i][0]);
        ck_assert_str_eq(readable, names[i][1]);
    }
}
END_TEST

Suite *report_reading_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("report_reading", &tests);
    tcase_add_test(tests, loading_leaves_out_long_arrays);
    tcase_add_test(tests, minor_runs_are_abridged_unless_asked_for);
    tcase_add_test(tests, a_cut_or_altered_report_is_refused);
    tcase_add_test(tests, rows_that_nobody_wants_are_passed_over);
    tcase_add_test(tests, decimals_are_written_as_printf_writes_them);
    tcase_add_loop_test(tests, other_files_are_refused, 0, 4);
    tcase_add_loop_test(tests, a_zstd_bomb_is_refused, 0, 2);
    tcase_add_test(tests, the_frozen_sample_still_reads);
    tcase_add_test(tests, the_frozen_sample_of_a_traced_run_still_reads);
    tcase_add_test(tests, figures_read_well);
    tcase_add_test(tests, any_bytes_and_numbers_make_valid_json);
    tcase_add_test(tests, values_are_written_as_jansson_writes_them);
    tcase_add_test(tests, users_text_stays_text);
    tcase_add_test(tests, symbols_are_readable);
    return suite;
}
