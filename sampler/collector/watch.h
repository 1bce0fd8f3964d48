/* The life of `mpiprof-collector watch`. */
#ifndef MPIPROF_WATCH_H
#define MPIPROF_WATCH_H

#include "common/plan.h"

/* Watches the ranks of a node folder until none is left, and has them packed as they end, but for
 * the last. While another collector watches, it stands by for as long as its own step runs: Slurm
 * may kill that one with its step. The caller holds COLLECTOR_LOCK_FD. `results` may be NULL, and
 * ended ranks then stay in scratch. */
void watch_node_folder(const char *folder, const char *results, const struct plan *plan);

#endif
