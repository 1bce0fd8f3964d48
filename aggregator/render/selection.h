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

/* The selected executable's row in a run, or NULL. */
json_t *selected_executable(const struct selection *selection, json_t *run);

/* The exact counts of a run's loaded `per_rank` rows, as rows like those of `calls`. Times and
 * bytes are there only if all of these ranks are sampled. */
json_t *calls_of_loaded_ranks(json_t *run);

#endif
