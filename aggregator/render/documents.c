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
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_value(text, report);
    fputs(g_string_append_c(text, '\n')->str, out);
    return 0;
}

int render_html(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    if (selects_ranks(selection))
        return error_set(
            error, "a page shows whole runs: for a rank, node or executable, use another format");
    g_autofree char *page = html_page_of_report(path, selection, error);
    if (page == NULL)
        return -1;
    fputs(page, out);
    return 0;
}
