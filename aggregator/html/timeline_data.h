/* A trace in the compact form that the viewer's script/viewer/trace.js reads: an overview of all
 * of it, and the events of a window.
 *
 * `header` has the names. `numbers` are zigzag varints, and times in them are nanoseconds:
 *   for each of header.rows:
 *     for each of header.bins:  thousandths of the bin spent in calls, the leading routine
 *     for each of row.events:   start - previous start, duration, origin, peer, tag, count, bytes
 *   for each of header.links:   kind, rank and thread from, rank and thread to,
 *                               start - previous start, duration, tag, bytes */
#ifndef MPIPROF_HTML_TIMELINE_DATA_H
#define MPIPROF_HTML_TIMELINE_DATA_H

#include <glib.h>
#include <jansson.h>

#include "aggregator/trace/trace.h"

struct timeline_data {
    json_t *header;
    GByteArray *numbers;
};

/* Fills `data`, whose members the caller then owns. If the selection has more than `max_events`,
 * the window holds about that many, around the time `focus`. Memory grows with `max_events` and
 * the number of threads, not with the trace. */
int timeline_data_read(struct trace *trace, const struct trace_selection *selection,
                       uint64_t max_events, int64_t focus, struct timeline_data *data,
                       struct error *error);

#endif
