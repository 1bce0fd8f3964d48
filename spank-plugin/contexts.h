/* What the plugin does in each of Slurm's programs. Nothing here can fail a job or drain a node.
 * `policy_path` is plugstack.conf's policy=, or NULL. */
#ifndef MPIPROF_CONTEXTS_H
#define MPIPROF_CONTEXTS_H

#include <slurm/spank.h>
#include <stdbool.h>

#include "common/error.h"

/* srun, sbatch and salloc. Only a bad SPEC returns -1, which refuses the submission. */
void client_start(void);
int client_take_option(const char *policy_path, const char *spec);

/* srun: before it copies its environment, when it knows its job, and at its end. */
void client_prepare(void);
void client_decide(spank_t spank, const char *policy_path);
void client_end(void);

/* slurmstepd, as root. */
void step_prepare(spank_t spank, const char *policy_path);
void step_task_ended(spank_t spank);
void step_end(void);

/* slurmstepd, as the user, in each task just before it is executed. */
void step_inject(spank_t spank);

/* The epilog, and slurmd's start, as root. Both return at once. */
void node_job_ended(spank_t spank, const char *policy_path);
void node_started(const char *policy_path);

#endif
