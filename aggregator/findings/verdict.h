/* A run's verdict is made from its time in MPI, which misses some faults and misreads others. */
#ifndef MPIPROF_FINDINGS_VERDICT_H
#define MPIPROF_FINDINGS_VERDICT_H

#include <jansson.h>
#include <stdbool.h>

/* Corrects the run's `verdict` by its `findings`. `follows_singleton` says that another run has
 * the singleton_worlds finding for this one. */
void verdict_heed_findings(json_t *run, bool follows_singleton);

#endif
