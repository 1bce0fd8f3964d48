/* A report as HTML. Both forms are made from the report document alone. */
#ifndef MPIPROF_HTML_H
#define MPIPROF_HTML_H

#include <glib.h>
#include <jansson.h>

#include "aggregator/render/render.h"

/* How many rows of a table the page shows. */
#define HTML_REPORT_ROWS 256

/* report.html: one file that works offline, and is under 2 MB whatever the job.
 * The caller frees it with g_free. */
char *html_report_page(json_t *report);

/* The same from a report file, of which it reads only what the page shows. NULL on failure. */
char *html_page_of_report(const char *path, const struct selection *selection, struct error *error);

/* The HTML part of the e-mail: verdict, findings and top calls, with no script and no image.
 * `results` is the folder that the reader is pointed to, or NULL. The caller frees it. */
char *html_report_mail(json_t *report, const char *results);

#endif
