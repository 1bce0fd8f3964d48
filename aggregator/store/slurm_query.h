/* What the store asks Slurm. The questions go through the plugin's helper, so that nothing else has
 * to be rebuilt for a new Slurm release. */
#ifndef MPIPROF_SLURM_QUERY_H
#define MPIPROF_SLURM_QUERY_H

#include <glib.h>

#include "common/error.h"
#include "common/results.h"

/* Puts the final state into the records of those of the caller's jobs that have ended. Sets over[i]
 * if results[i] has also left all its nodes. */
int slurm_query_settle(char *const *results, size_t count, int wait_ms, bool *over,
                       struct error *error);

/* True only if Slurm says that no task of the array is waiting or running. */
bool slurm_query_array_is_over(uint64_t array_id);

/* Ships and removes what ended jobs have left in this node's scratch. */
void slurm_query_rescue_scratch(const char *policy_path, int wait_ms);

#endif
