#include "aggregator/html/html.h"

#include "aggregator/html/page.h"

char *html_report_page(json_t *report)
{
    return html_report_mail(report, NULL);
}

char *html_report_mail(json_t *report, const char *results)
{
    g_autofree char *job = json_dumps(json_object_get(report, "job"), JSON_ENCODE_ANY);
    GString *page = html_page_begin("mpiprof");
    html_append(page, "<p>%s</p><p>%s</p>\n", job != NULL ? job : "", results ? results : "");
    return html_page_end(page);
}
