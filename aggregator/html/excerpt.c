#include "aggregator/html/excerpt.h"

#include <math.h>
#include <string.h>

#include "aggregator/html/html.h"
#include "aggregator/html/page.h"
#include "aggregator/json.h"
#include "aggregator/report.h"

/* With the outlines, the summary, the style and the script, a page stays under 2 MB. */
#define RUNS_BYTE_LIMIT 1400000
#define OUTLINE_LIMIT 1000
#define OUTLINE_NAME_LIMIT 32

struct detail {
    size_t rows;
    long characters;
};

/* Each is tried in turn, until the costliest run fits. */
static const struct detail details[] = {{HTML_REPORT_ROWS, 400}, {64, 160}, {16, 80}, {4, 24}};

/* The page shows none of these. */
static const char *const unused_keys[] = {"pairs",  "rank_details", "counts", "findings",
                                          "module", "offset",       NULL};

/* These are bounded already, and would be wrong with rows missing. */
static const char *const whole_keys[] = {"activity", "rank_bins", "matrix", "tree", "sizes", NULL};

static json_t *shortened(json_t *value, struct detail detail);

static json_t *shortened_text(json_t *value, long characters)
{
    const char *text = json_string_value(value);
    if (text == NULL || g_utf8_strlen(text, -1) <= characters)
        return value != NULL ? json_incref(value) : json_null();
    g_autofree char *start = g_utf8_substring(text, 0, characters - 1);
    g_autofree char *cut = g_strconcat(start, "…", NULL);
    return json_string(cut);
}

static json_t *shortened_object(json_t *object, struct detail detail)
{
    json_t *copy = json_object(), *member;
    const char *key;
    json_object_foreach(object, key, member)
    {
        if (g_strv_contains(unused_keys, key))
            continue;
        struct detail inner = detail;
        if (g_strv_contains(whole_keys, key))
            inner.rows = SIZE_MAX;
        json_object_set_new(copy, key, shortened(member, inner));
        if (json_array_size(member) > inner.rows) {
            g_autofree char *omitted = g_strconcat(key, "_omitted", NULL);
            json_object_set_new(copy, omitted, json_integer(json_array_size(member) - inner.rows));
        }
    }
    return copy;
}

static json_t *shortened(json_t *value, struct detail detail)
{
    if (json_is_object(value))
        return shortened_object(value, detail);
    if (!json_is_array(value))
        return shortened_text(value, detail.characters);
    json_t *copy = json_array();
    for (size_t i = 0; i < MIN(json_array_size(value), detail.rows); i++)
        json_array_append_new(copy, shortened(json_array_get(value, i), detail));
    return copy;
}

static json_t *outline_of(json_t *run)
{
    static const char *const keys[] = {"number",  "step",      "ranks",          "complete",
                                       "seconds", "mpi_share", "mpi_share_ci95", "core_hours"};
    json_t *outline = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set(outline, keys[i], json_object_get(run, keys[i]));
    json_t *program = json_array_get(json_object_get(run, "executables"), 0);
    json_object_set_new(outline, "program",
                        shortened_text(json_object_get(program, "name"), OUTLINE_NAME_LIMIT));
    return outline;
}

/* Returns whether the run fitted. */
static bool append_run(GString *runs, json_t *run, struct detail detail)
{
    g_autoptr(json_t) copy = shortened(run, detail);
    g_autofree char *data = html_data(copy);
    if (runs->len + strlen(data) > RUNS_BYTE_LIMIT)
        return false;
    g_string_append_printf(runs, "%s%s", runs->len > 0 ? "," : "", data);
    return true;
}

char *report_excerpt(json_t *report)
{
    g_autoptr(GPtrArray) runs = json_rows_by(json_object_get(report, "runs"), "core_hours");
    g_autoptr(GString) detailed = g_string_new(NULL);
    for (size_t next = 0, level = 0; next < runs->len && level < G_N_ELEMENTS(details);) {
        if (run_is_abridged(runs->pdata[next]) ||
            append_run(detailed, runs->pdata[next], details[level]))
            next++;
        else if (next == 0)
            level++;
        else
            break;
    }

    g_autoptr(json_t) outlines = json_array();
    for (size_t i = 0; i < MIN(runs->len, OUTLINE_LIMIT); i++)
        json_array_append_new(outlines, outline_of(runs->pdata[i]));
    g_autofree char *outline_data = html_data(outlines);
    return g_strdup_printf("{\"runs\":[%s],\"outlines\":%s,\"outlines_omitted\":%zu}",
                           detailed->str, outline_data, runs->len - json_array_size(outlines));
}
