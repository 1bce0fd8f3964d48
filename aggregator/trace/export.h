/* A trace in the formats of other viewers. Only messages with both ends selected get an arrow. */
#ifndef MPIPROF_TRACE_EXPORT_H
#define MPIPROF_TRACE_EXPORT_H

#include <stdio.h>

#include "aggregator/trace/trace.h"

/* Chrome's trace event JSON, which Perfetto opens. A rank is a process. */
int trace_write_chrome(struct trace *trace, const struct trace_selection *selection, FILE *out,
                       struct error *error);

/* An OTF2 archive. `path` is its anchor file if it ends in ".otf2", or else a folder for
 * traces.otf2. Fails, and says why, in a build without libotf2. */
int trace_write_otf2(struct trace *trace, const struct trace_selection *selection, const char *path,
                     bool force, struct error *error);

#endif
