/* Libraries that a rank loaded after MPI started, and calls MPI from. The rank only records them
 * once a timed call returns there, so the collector finds them while the rank lives, and keeps
 * them in the file modules.ID. */
#ifndef MPIPROF_LATE_MODULES_H
#define MPIPROF_LATE_MODULES_H

#include "sampler/collector/probe.h"

/* Looks for the module of one thread's latest call site that the view cannot place. Returns
 * whether there was such a site; that takes up to a millisecond, and else next to nothing. */
bool late_modules_find(const struct probe_node *node, struct rank_view *rank);

/* Gives a new view the modules that were found. */
void late_modules_restore(const struct probe_node *node, struct rank_view *rank);

#endif
