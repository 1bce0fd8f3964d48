/* The overview as text, CSV, JSON and HTML. */
#include <math.h>

#include "aggregator/html/page.h"
#include "aggregator/json.h"
#include "aggregator/site/overview.h"
#include "aggregator/site/table.h"

#define TITLE "MPI jobs at this site"
#define ABOUT_LOSS                                                                                 \
    "Lost core-hours are those in which ranks were in MPI or had ended, of the jobs where that "   \
    "was measured. They include estimates from sampled ranks."

static const struct column group_columns[] = {
    {"name", "Name", NULL},
    {"jobs", "Jobs", format_count},
    {"core_hours", "Core-hours", format_amount},
    {"core_hours_lost", "Lost", format_amount},
    {"efficiency", "Efficiency", format_share},
    {0},
};

static const struct column job_columns[] = {
    {"job", "Job", NULL},
    {"user", "User", NULL},
    {"application", "Application", NULL},
    {"ranks", "Ranks", format_count},
    {"core_hours", "Core-hours", format_amount},
    {"core_hours_lost", "Lost", format_amount},
    {"efficiency", "Efficiency", format_share},
    {"finding", "Main finding", NULL},
    {0},
};

static const struct column call_columns[] = {
    {"name", "Call", NULL},
    {"jobs", "Jobs", format_count},
    {"count", "Count", format_count},
    {"seconds", "Time of all ranks", format_seconds},
    {0},
};

static const struct table {
    const char *key, *title;
    const struct column *columns;
} tables[] = {
    {"users", "Users", group_columns},
    {"accounts", "Accounts", group_columns},
    {"applications", "Applications", group_columns},
    {"most_lost", "Jobs that lost most", job_columns},
    {"least_efficient", "Least efficient jobs", job_columns},
    {"findings", "Jobs by main finding", group_columns},
    {"libraries", "MPI libraries", group_columns},
    {"calls", "MPI calls", call_columns},
    {0},
};

static char *lead_sentence(const json_t *document)
{
    const json_t *total = json_object_get(document, "total");
    double since = json_get_number(document, "since"), until = json_get_number(document, "until");
    double jobs = json_get_number(total, "jobs"), lost = json_get_number(total, "core_hours_lost");
    double unread = json_get_number(document, "unread_folders");
    GString *lead = g_string_new(NULL);
    g_string_printf(lead, "%s profiled job%s", format_count(jobs).text, jobs == 1 ? "" : "s");
    if (!isnan(since))
        g_string_append_printf(lead, " since %s", format_date(since).text);
    if (!isnan(until))
        g_string_append_printf(lead, " until %s", format_date(until).text);
    if (!isnan(lost))
        g_string_append_printf(lead, " used %s core-hours and lost %s (efficiency %s)",
                               format_amount(json_get_number(total, "core_hours")).text,
                               format_amount(lost).text,
                               format_share(json_get_number(total, "efficiency")).text);
    g_string_append_c(lead, '.');
    if (json_get_number(total, "partial") > 0)
        g_string_append_printf(lead, " Jobs that lack some of their data: %s.",
                               format_count(json_get_number(total, "partial")).text);
    if (unread > 0)
        g_string_append_printf(lead, " Users' folders that could not be read: %.0f.", unread);
    return g_string_free(lead, FALSE);
}

static void render_as_text(const json_t *document, size_t max_rows, GString *out)
{
    g_autofree char *lead = lead_sentence(document);
    text_paragraph(out, "", "%s", lead);
    for (const struct table *table = tables; table->key != NULL; table++) {
        const json_t *rows = json_object_get(document, table->key);
        if (json_array_size(rows) > 0)
            g_string_append_printf(out, "\n%s\n", table->title);
        table_append_text(out, table->columns, rows, max_rows);
    }
}

static void render_as_html(const json_t *document, size_t max_rows, GString *out)
{
    g_autofree char *lead = lead_sentence(document);
    GString *page = html_page_begin(TITLE);
    html_append(page, "<h1>%s</h1>\n<p>%s</p>\n<p class=\"note\">%s</p>\n", TITLE, lead,
                ABOUT_LOSS);
    for (const struct table *table = tables; table->key != NULL; table++) {
        const json_t *rows = json_object_get(document, table->key);
        if (json_array_size(rows) == 0)
            continue;
        html_append(page, "<section>\n<h2>%s</h2>\n", table->title);
        table_append_html(page, table->columns, rows, max_rows);
        g_string_append(page, "</section>\n");
    }
    g_autofree char *text = html_page_end(page);
    g_string_append(out, text);
}

static void add_csv_row(json_t *all, const char *table, json_t *row)
{
    json_t *copy = json_copy(row);
    json_object_set_new(copy, "table", json_string(table));
    json_array_append_new(all, copy);
}

static void render_as_csv(const json_t *document, GString *out)
{
    static const char *const keys[] = {
        "table", "name",    "jobs",    "core_hours", "core_hours_lost", "efficiency",
        "count", "seconds", "job",     "user",       "account",         "application",
        "ranks", "finding", "partial", NULL};
    g_autoptr(json_t) all = json_array();
    add_csv_row(all, "total", json_object_get(document, "total"));
    for (const struct table *table = tables; table->key != NULL; table++) {
        const json_t *rows = json_object_get(document, table->key);
        for (size_t i = 0; i < json_array_size(rows); i++)
            add_csv_row(all, table->key, json_array_get(rows, i));
    }
    table_append_csv(out, keys, all);
}

void overview_render(const json_t *document, const struct job_query *query, GString *out)
{
    if (query->format == LISTING_TEXT) {
        render_as_text(document, query->rows, out);
    } else if (query->format == LISTING_HTML) {
        render_as_html(document, query->rows, out);
    } else if (query->format == LISTING_CSV) {
        render_as_csv(document, out);
    } else {
        json_append_value(out, document);
        g_string_append_c(out, '\n');
    }
}
