/* The tables of a comparison. Each pairs the rows of two runs and lists them largest change
 * first, or is null if either run did not measure them. Times and counts are per rank, so that
 * runs of different sizes compare. */
#ifndef MPIPROF_DIFF_CHANGES_H
#define MPIPROF_DIFF_CHANGES_H

#include <jansson.h>

json_t *changes_by_call(json_t *run_a, json_t *run_b);
json_t *changes_by_site(json_t *run_a, json_t *run_b);
json_t *changes_by_function(json_t *run_a, json_t *run_b);

#endif
