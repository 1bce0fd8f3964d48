/* Root's side of a job on a node, in slurmstepd and slurmd. */
#ifndef MPIPROF_NODE_H
#define MPIPROF_NODE_H

#include <slurm/spank.h>

#include "spank-plugin/scratch.h"

/* `policy` is NULL if it could not be read. */
void node_identify_job(spank_t spank, const struct policy *policy, struct scratch_job *job);

/* Has the helper ship what the job's ended ranks have left, and waits a while for that. */
void node_ship(const char *policy_path, const struct scratch_job *job);

#endif
