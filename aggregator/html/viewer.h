/* The timeline viewer: a trace as one page that works offline. */
#ifndef MPIPROF_HTML_VIEWER_H
#define MPIPROF_HTML_VIEWER_H

#include <jansson.h>

#include "aggregator/trace/trace.h"

#define VIEWER_DEFAULT_EVENTS 1000000
/* Beyond this, a page nears the longest string that browsers can hold. */
#define VIEWER_MOST_EVENTS 5000000

struct viewer_request {
    struct trace *trace;
    struct trace_selection selection;
    json_t *report;      /* of the same job, for the title and the findings; needs no rows */
    const char *job;     /* as the user named it, for the commands that the page suggests */
    uint64_t max_events; /* a larger selection gets an overview and a window */
    int finding;         /* of the traced run, from 1: the page opens at its moment. Or 0 */
};

/* The page, which the caller frees with g_free. Fails if the finding has no moment. */
char *html_viewer_page(const struct viewer_request *request, struct error *error);

#endif
