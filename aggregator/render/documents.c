/* The formats that carry the document as it is. */
#include "aggregator/html/html.h"
#include "aggregator/json.h"
#include "aggregator/render/selection.h"

int render_json(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    if (selection->run == 0 && !selects_ranks(selection))
        return report_copy(path, out, error);
    struct report_parts parts = {.keep = keep_every_row, .whole_run = REPORT_EVERY_RUN};
    g_autoptr(json_t) report = selection_load(path, selection, parts, error);
    if (report == NULL)
        return -1;
    json_dumpf(report, out, JSON_REPORT_FLAGS);
    fputc('\n', out);
    return 0;
}

int render_html(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    if (selects_ranks(selection))
        return error_set(
            error, "a page shows whole runs: for a rank, node or executable, use another format");
    struct row_budget budget = {.max_rows = HTML_REPORT_ROWS};
    g_autoptr(json_t) report = selection_load(path, selection, report_first_rows(&budget), error);
    if (report == NULL)
        return -1;
    g_autofree char *page = html_report_page(report);
    fputs(page, out);
    return 0;
}
