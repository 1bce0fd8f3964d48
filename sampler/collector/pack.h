/* Moves ended ranks from a node folder into the node's bundle in the results folder.
 *
 * `mpiprof-collector pack NODE_FOLDER RESULTS` does the same. It exits with 0 if nothing is left,
 * PACK_EXIT_RANKS_LEFT if ranks still run, and 1 on failure. */
#ifndef MPIPROF_PACK_H
#define MPIPROF_PACK_H

#include "common/error.h"

#define PACK_EXIT_RANKS_LEFT 3

/* Call it as the job's user, on the node, at any time, from any number of processes; any of them
 * may be killed. It first lets a live collector finish with the ranks that have ended. A rank
 * leaves scratch only once the store has it, and the node folder is removed when it holds no rank.
 * RESULTS must exist; RESULTS/nodes is made when there is something to put in it.
 *
 * Returns the number of ranks that still run (0 too for an absent folder), or -1. */
int pack_node_folder(const char *node_folder, const char *results, struct error *error);

#endif
