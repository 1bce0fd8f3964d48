/* Events in the wording of the Kunpeng DevKit's mpi_adaptive_tool. See docs/devkit.md. */
#ifndef MPIPROF_TRACE_DEVKIT_H
#define MPIPROF_TRACE_DEVKIT_H

#include <stdio.h>

#include "aggregator/trace/trace.h"

/* For query.columns. */
extern const char devkit_query_columns[];

/* All ranks' events, in order of time. */
int devkit_write_events(struct trace *trace, FILE *out, struct error *error);

/* FOLDER/rank_R.txt for each rank. Without `force` it writes nothing if one of them exists. */
int devkit_write_folder(struct trace *trace, const char *folder, bool force, struct error *error);

#endif
