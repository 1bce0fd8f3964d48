/* The timeline as an SQLite database. docs/tracing.md gives the schema. */
#ifndef MPIPROF_TRACE_DATABASE_H
#define MPIPROF_TRACE_DATABASE_H

#include "aggregator/trace/trace.h"

#define DATABASE_APPLICATION_ID 0x4d504946 /* "MPIF" */
#define DATABASE_VERSION 1

/* The file appears only when it is whole. */
int trace_write_database(struct trace *trace, const struct trace_selection *selection,
                         const char *path, bool force, struct error *error);

#endif
