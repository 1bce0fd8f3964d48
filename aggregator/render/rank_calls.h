/* The calls of the ranks that a selection loaded. */
#ifndef MPIPROF_RANK_CALLS_H
#define MPIPROF_RANK_CALLS_H

#include <jansson.h>

/* The exact counts of a run's loaded `per_rank` rows, as rows like those of `calls`. Times and
 * bytes are there only if all of these ranks are sampled. */
json_t *calls_of_loaded_ranks(json_t *run);

#endif
