/* A report that is sound JSON, but whose values another program has changed or removed. */
#include <stdlib.h>

#include "aggregator/diff/diff.h"
#include "aggregator/hotspots/folded.h"
#include "aggregator/html/html.h"
#include "aggregator/json_scan.h"
#include "aggregator/report.h"
#include "common/log.h"
#include "tests/unit/report_fixture.h"

#define CHANGES_IN_1000 40

Suite *report_damage_suite(void);

static json_t *odd_value(GRand *random)
{
    static const char *const texts[] = {"null",  "\"\"",   "\"%s\\\"\"", "-1",
                                        "1e300", "-1e300", "0",          "true",
                                        "[]",    "{}",     "[null,{}]",  "9223372036854775807"};
    return json_loads(texts[g_rand_int_range(random, 0, G_N_ELEMENTS(texts))], JSON_DECODE_ANY,
                      NULL);
}

static void damage(json_t *value, GRand *random)
{
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member)
    {
        if (g_rand_int_range(random, 0, 1000) < CHANGES_IN_1000)
            json_object_set_new(value, key, odd_value(random));
        else
            damage(member, random);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (g_rand_int_range(random, 0, 1000) < CHANGES_IN_1000)
            json_array_set_new(value, i, odd_value(random));
        else
            damage(json_array_get(value, i), random);
    }
}

static void render_selections(const char *path, FILE *out)
{
    static const struct selection selections[] = {{.rank = -1, .all = true},
                                                  {.rank = 0, .all = true},
                                                  {.rank = -1, .node = "n1"},
                                                  {.rank = -1, .executable = "xdlu"}};
    struct error error;
    for (size_t i = 0; i < G_N_ELEMENTS(selections); i++) {
        render_text(path, &selections[i], out, &error);
        render_json(path, &selections[i], out, &error);
        render_csv(path, &selections[i], i % 2 == 0 ? "per_rank" : "calls", out, &error);
    }
}

START_TEST(no_output_crashes)
{
    g_autofree char *sample =
        g_build_filename(getenv("SOURCE_DIR"), "tests/samples/report-1-traced.json.zst", NULL);
    g_autoptr(json_t) sound = report_load(sample, SIZE_MAX, NULL);
    g_autoptr(json_t) changed = json_deep_copy(sound);
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    damage(json_object_get(changed, "job"), random);
    damage(json_at(changed, "runs/0"), random);
    ck_assert_int_eq(json_dump_file(changed, fixture_report_path, 0), 0);
    log_set_level(LOG_LEVEL_ERROR);

    struct error error;
    g_autoptr(json_t) report = report_load(fixture_report_path, SIZE_MAX, &error);
    ck_assert_msg(report != NULL, "%s", error.text);
    FILE *out = fopen("/dev/null", "we");
    render_selections(fixture_report_path, out);
    hotspots_write_folded(report, out, &error);
    fclose(out);
    g_autofree char *page = html_report_page(report), *mail = html_report_mail(report, NULL);
    ck_assert(g_str_has_suffix(page, "</html>\n") && g_str_has_suffix(mail, "</html>\n"));
    g_autoptr(json_t) diff = diff_jobs((struct diff_side){.report = sound},
                                       (struct diff_side){.report = report}, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    diff_append_text(text, diff, true);
    diff_append_csv(text, diff);
    ck_assert(g_utf8_validate(text->str, -1, NULL));
}
END_TEST

START_TEST(scanning_finds_what_jansson_finds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int trial = 0; trial < 500; trial++) {
        g_autoptr(json_t) row =
            json_pack("{so s[os] ss so}", "a", odd_value(random), "b\":{", odd_value(random),
                      "],\\", "c", "\"d\":1", "d", odd_value(random));
        g_autofree char *text = json_dumps(row, JSON_COMPACT);
        struct json_piece pieces[8];
        ck_assert_uint_eq(json_scan((struct json_piece){text, strlen(text)}, pieces, 8), 8);
        struct json_piece found = json_scan_member(pieces, 8, "d");
        g_autoptr(json_t) value = json_loadb(found.text, found.length, JSON_DECODE_ANY, NULL);
        ck_assert_msg(json_equal(value, json_object_get(row, "d")), "%s", text);

        size_t cut = (size_t)trial % strlen(text);
        for (size_t i = json_scan((struct json_piece){text, cut}, pieces, 8); i-- > 0;)
            ck_assert(pieces[i].text + pieces[i].length <= text + cut);
    }
}
END_TEST

Suite *report_damage_suite(void)
{
    TCase *tests;
    Suite *suite = fixture_suite("report_damage", &tests);
    tcase_add_loop_test(tests, no_output_crashes, 0, 10);
    tcase_add_test(tests, scanning_finds_what_jansson_finds);
    return suite;
}
