#include "aggregator/html/html.h"

#include <math.h>

#include "aggregator/html/assets.h"
#include "aggregator/html/excerpt.h"
#include "aggregator/html/page.h"
#include "aggregator/html/summary.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/selection.h"

#define MAIL_ROWS 5

char *html_report_page(json_t *report)
{
    g_autofree char *title = job_title(report);
    g_autofree char *data = report_excerpt(report);
    GString *page = html_app_begin(title, asset_report_style, asset_report_script);
    html_append_summary(page, report, NULL);
    g_string_append(page,
                    "<noscript><p class=\"warning\">The charts and tables need JavaScript: "
                    "open this file in a browser.</p></noscript>\n<main id=\"run\"></main>\n");
    return html_app_end(page, data, asset_report_script);
}

char *html_page_of_report(const char *path, const struct selection *selection, struct error *error)
{
    const struct report_parts parts = {.keep = keep_every_row,
                                       .array = "per_rank",
                                       .max_rows = HTML_REPORT_ROWS,
                                       .skips_abridged_runs = true};
    g_autoptr(json_t) report = selection_load(path, selection, parts, error);
    return report != NULL ? html_report_page(report) : NULL;
}

static void append_mail_heading(GString *page, const char *title, const char *what,
                                const char *figure)
{
    html_append(page,
                "<h2>%s</h2>\n<table width=\"100%%\">\n"
                "<tr><th align=\"left\">%s</th><th align=\"right\">%s</th></tr>\n",
                title, what, figure);
}

static void append_mail_row(GString *page, const char *name, struct estimate share)
{
    html_append(page, "<tr><td>%s</td><td align=\"right\" nowrap>%s</td></tr>\n", name,
                format_estimate(share, format_share).text);
}

static void append_top_calls(GString *page, json_t *run)
{
    double whole = json_get_number(run, "rank_seconds");
    size_t i, rows = 0;
    json_t *call;
    json_array_foreach(json_object_get(run, "calls"), i, call)
    {
        struct estimate seconds = json_get_estimate(call, "seconds");
        const char *name = json_get_text(call, "name");
        if (name == NULL || !(seconds.value > 0 && whole > 0) || rows == MAIL_ROWS ||
            g_strcmp0(json_get_text(call, "family"), "startup") == 0)
            continue;
        if (rows++ == 0)
            append_mail_heading(page, "Costliest MPI calls", "Routine", "Share of the run");
        append_mail_row(
            page, name,
            (struct estimate){seconds.value / whole, seconds.low / whole, seconds.high / whole});
    }
    if (rows > 0)
        g_string_append(page, "</table>\n");
}

static void append_top_functions(GString *page, json_t *run)
{
    json_t *hotspots = json_object_get(run, "hotspots");
    if (json_array_size(hotspots) == 0)
        return;
    append_mail_heading(page, "Hottest functions", "Function", "Share of compute");
    for (size_t i = 0; i < MIN(json_array_size(hotspots), MAIL_ROWS); i++) {
        json_t *hotspot = json_array_get(hotspots, i);
        g_autofree char *place = format_place(hotspot);
        append_mail_row(page, place, json_get_estimate(hotspot, "self_share"));
    }
    g_string_append(page, "</table>\n");
}

static void append_not_measured(GString *page, json_t *run)
{
    size_t i;
    json_t *entry;
    json_array_foreach(json_object_get(run, "not_measured"), i, entry)
    {
        const char *what = json_get_text(entry, "what"), *because = json_get_text(entry, "because");
        if (what != NULL && because != NULL)
            html_append(page, "<p class=\"note\">%s: not measured, because %s.</p>\n", what,
                        because);
    }
}

char *html_report_mail(json_t *report, const char *results)
{
    json_t *run = report_main_run(report);
    g_autofree char *title = job_title(report);
    g_autofree char *folder = results != NULL ? g_utf8_make_valid(results, -1) : NULL;
    GString *page = html_mail_begin(title);
    html_append_summary(page, report, folder);
    append_top_calls(page, run);
    append_top_functions(page, run);
    g_string_append(page, "<h2>More</h2>\n");
    if (folder != NULL) {
        g_autofree char *argument = shell_word(folder);
        html_append(page,
                    "<p>For charts and tables, open <code>%s/report.html</code> in a browser. "
                    "In a terminal: <code>mpiprof report %s</code></p>\n",
                    folder, argument);
    }
    g_string_append(page, "<p class=\"note\">A range beside a figure is the 95% interval of an "
                          "estimate.</p>\n");
    append_not_measured(page, run);
    return html_page_end(page);
}
