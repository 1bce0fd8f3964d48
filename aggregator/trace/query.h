/* One page of events from a timeline database. A page by time, by one rank or by both is found
 * through the indexes, however deep it lies. */
#ifndef MPIPROF_TRACE_QUERY_H
#define MPIPROF_TRACE_QUERY_H

#include <stdio.h>

#include "aggregator/trace/trace.h"

#define QUERY_MOST_PAGES 1000000000000
#define QUERY_MOST_ROWS 1000000

enum query_format {
    QUERY_TABLE,
    QUERY_CSV,
    QUERY_JSON,
};

struct query {
    struct trace_selection selection; /* here, events that start in the window */
    const char *const *calls;         /* see call_name_fits() */
    int64_t page, page_size;          /* both from 1 */
    bool detail;                      /* whole stacks, with files and lines */
    enum query_format format;
    /* An SQL select list over the view `events`, which also has peer_text, tag_text and frames.
     * NULL for the usual columns. */
    const char *columns;
};

int query_write_page(const char *path, const struct query *query, FILE *out, struct error *error);

#endif
