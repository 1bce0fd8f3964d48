/* The part of a report that the user asked for. */
#ifndef MPIPROF_SELECTION_H
#define MPIPROF_SELECTION_H

#include "aggregator/render/render.h"
#include "aggregator/report.h"

bool selects_ranks(const struct selection *selection);

/* Loads the runs that match. The rows of the long arrays that concern the selected ranks are
 * offered to parts.keep. Fails if nothing matches. */
json_t *selection_load(const char *path, const struct selection *selection,
                       struct report_parts parts, struct error *error);

/* For outputs that are too large to hold. `begin` comes first, with what selection_load()
 * gives without rows, and once the whole file is known to be sound. Each row's `run` is one of its
 * runs. */
struct row_visitor {
    void *data;
    void (*begin)(void *data, json_t *report);
    void (*row)(void *data, json_t *run, const char *array, const char *text, size_t length);
};

/* `array` may be NULL for all long arrays, and then no run is abridged. */
int selection_stream(const char *path, const struct selection *selection, const char *array,
                     struct row_visitor visitor, struct error *error);

/* The selected executable's row in a run, or NULL. */
json_t *selected_executable(const struct selection *selection, json_t *run);

#endif
