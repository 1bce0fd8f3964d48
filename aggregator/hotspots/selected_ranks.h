/* The call trees of some ranks. A report has only those of whole runs, so these come from the
 * bundles. */
#ifndef MPIPROF_HOTSPOTS_SELECTED_RANKS_H
#define MPIPROF_HOTSPOTS_SELECTED_RANKS_H

#include <jansson.h>

#include "aggregator/trace/trace.h"

/* A document for hotspots_write_folded(): the selected ranks' own samples, which stand for no
 * others, in the run with that number or for 0 in all. Fails if they have none. */
json_t *hotspots_of_ranks(const char *results, const struct trace_selection *selection, size_t run,
                          struct error *error);

#endif
