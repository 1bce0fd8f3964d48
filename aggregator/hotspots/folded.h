/* The call trees of a report as folded stacks, which flame graph tools read. */
#ifndef MPIPROF_HOTSPOTS_FOLDED_H
#define MPIPROF_HOTSPOTS_FOLDED_H

#include <jansson.h>
#include <stdio.h>

#include "common/error.h"

/* Writes lines of "executable;main;solve MICROSECONDS" for all runs of the report document, which
 * needs no long arrays. Fails, with the reason and before any output, if no run has CPU samples.
 * The caller checks `out` for write errors. */
int hotspots_write_folded(const json_t *report, FILE *out, struct error *error);

#endif
