/* Asks the nodes of a running job what their ranks are doing. */
#ifndef MPIPROF_LIVE_GATHER_H
#define MPIPROF_LIVE_GATHER_H

#include "common/error.h"
#include "sampler/collector/glance.h"

/* Returns the struct glance of all ranks that answered. A Slurm job's nodes are reached by a step
 * that overlaps the job's own; of `mpiprof run`, only this node is. Fails if the job has ended, or
 * if no node answers. */
GPtrArray *live_gather(const char *results, const char *policy_path, struct error *error);

#endif
