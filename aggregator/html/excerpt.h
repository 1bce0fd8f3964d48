/* The part of a report that report.html embeds: as much as fits in a fixed size. */
#ifndef MPIPROF_HTML_EXCERPT_H
#define MPIPROF_HTML_EXCERPT_H

#include <glib.h>
#include <jansson.h>

/* {runs, outlines}, as html_data() gives it: the costliest runs in detail, and a line for each.
 * Long texts end in an ellipsis, and a list that was cut has KEY_omitted beside it. */
char *report_excerpt(json_t *report);

#endif
