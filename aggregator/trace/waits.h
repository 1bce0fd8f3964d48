/* Sums a traced run's wait states by kind and source line. */
#ifndef MPIPROF_TRACE_WAITS_H
#define MPIPROF_TRACE_WAITS_H

#include <jansson.h>

#include "aggregator/trace/trace.h"

/* Sets `waits` and `trace` in a run of the report, as docs/tracing.md gives them. */
int waits_describe(struct trace *trace, json_t *run_json, struct error *error);

#endif
