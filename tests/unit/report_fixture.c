#include "tests/unit/report_fixture.h"

#include <stdlib.h>

#include "aggregator/aggregate.h"
#include "aggregator/report.h"

char *fixture_results, *fixture_report_path;
static json_t *report;

static void set_up(void)
{
    fixture_results = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    fixture_report_path = g_build_filename(fixture_results, REPORT_FILE_NAME, NULL);
}

static void tear_down(void)
{
    path_remove(fixture_results, NULL);
    g_clear_pointer(&fixture_results, g_free);
    g_clear_pointer(&fixture_report_path, g_free);
    json_decref(g_steal_pointer(&report));
}

Suite *fixture_suite(const char *name, TCase **tests)
{
    Suite *suite = suite_create(name);
    *tests = tcase_create(name);
    tcase_add_checked_fixture(*tests, set_up, tear_down);
    suite_add_tcase(suite, *tests);
    return suite;
}

json_t *fixture_aggregate(void)
{
    struct error error;
    ck_assert_msg(aggregate(fixture_results, NULL, NULL, &error) == 0, "%s", error.text);
    json_decref(report);
    report = report_load(fixture_report_path, SIZE_MAX, &error);
    ck_assert_msg(report != NULL, "%s", error.text);
    return report;
}

json_t *fixture_run_of(const struct synthetic_job *job, struct synthetic_truth *truth)
{
    ck_assert_int_eq(synthetic_job_write(job, fixture_results, truth, NULL), 0);
    return json_array_get(json_at(fixture_aggregate(), "runs"), job->runs - 1);
}

static json_t *step_into(json_t *json, char *step)
{
    char *wanted = strchr(step, '=');
    if (!json_is_array(json))
        return json_object_get(json, step);
    if (wanted == NULL)
        return json_array_get(json, strtoul(step, NULL, 10));
    *wanted++ = '\0';
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (g_strcmp0(json_get_text(json_array_get(json, i), step), wanted) == 0)
            return json_array_get(json, i);
    }
    return NULL;
}

json_t *json_at(json_t *json, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);
    for (char **step = steps; *step != NULL; step++)
        json = step_into(json, *step);
    ck_assert_msg(json != NULL, "the report has no %s", path);
    return json;
}

double number_at(json_t *json, const char *path)
{
    ck_assert_msg(json_is_number(json_at(json, path)), "%s is no number", path);
    return json_number_value(json_at(json, path));
}

void assert_json_at(json_t *json, const char *path, const char *expected)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(expected), "'", '"');
    g_autoptr(GString) found = g_string_new(NULL);
    json_append_value(found, json_at(json, path));
    ck_assert_msg(g_str_equal(found->str, quoted), "%s is %.900s, not %s", path, found->str,
                  quoted);
}

void assert_mentions(json_t *json, const char *text)
{
    g_autoptr(GString) found = g_string_new(NULL);
    json_append_value(found, json);
    ck_assert_msg(strstr(found->str, text) != NULL, "'%s' is not in %.1500s", text, found->str);
}
