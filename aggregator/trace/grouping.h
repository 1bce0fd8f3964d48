/* Puts traced processes in the runs that the report has for them. */
#ifndef MPIPROF_TRACE_GROUPING_H
#define MPIPROF_TRACE_GROUPING_H

#include "aggregator/trace/index.h"

/* Returns an array of struct indexed_run, by number, that owns them. Reorders `processes`.
 *
 * A trace reaches the store before its node's bundle, which may never come. A process that `job`
 * does not know, or any if `job` is NULL, joins the first run of its world that lacks its rank. If
 * there is none it starts one, with a number after the report's. */
GPtrArray *trace_group_processes(GPtrArray *processes, const struct job *job);

#endif
