/* What the plugin and `mpiprof run` tell the ranks. Hydra copies the batch step's variables to
 * every node, so the first three hold nothing that is particular to a node or a step. */
#ifndef MPIPROF_ENVIRONMENT_H
#define MPIPROF_ENVIRONMENT_H

#include <stdint.h>
#include <stdlib.h>

/* The plan, as plan_format() writes it. Without it the sampler only forwards calls. */
#define ENV_PLAN "MPIPROF_PLAN"

/* This job's node-local folder. Ranks write to its subfolder named by gethostname(), the
 * "node folder", and make both (mode 0700) if they are absent. */
#define ENV_SCRATCH "MPIPROF_SCRATCH"

/* This job's results folder. Only the collector reads it. */
#define ENV_RESULTS "MPIPROF_RESULTS"

/* A world rank that is the first of its executable, and so is sampled on top of the plan. Set
 * per task, for --multi-prog and heterogeneous steps only. */
#define ENV_FIRST_OF_EXECUTABLE "MPIPROF_FIRST_OF_EXECUTABLE"

/* In the node folder. A rank file is written under a name that starts with a dot and renamed to
 * RANK_FILE_PREFIX + anything once its header is whole.
 *
 * The rank then tries flock(LOCK_EX | LOCK_NB) on its step's lock file, which is named
 * COLLECTOR_LOCK_NAME "." and header.step_id, since a collector may be killed with its step. If it
 * gets the lock it starts `mpiprof-collector watch NODE_FOLDER` in a new session, with the lock as
 * descriptor 3, /dev/null as 0 to 2, no other descriptor, no LD_PRELOAD or CPU binding, and
 * otherwise the rank's environment. So a collector that gives up the lock must look for new rank
 * files afterwards. */
#define RANK_FILE_PREFIX "rank."
#define COLLECTOR_LOCK_NAME "collector.lock"
#define COLLECTOR_LOCK_FD 3

/* The number that a launcher's variable starts with, or -1. */
static inline int32_t number_in(const char *name)
{
    const char *text = getenv(name);
    if (text == NULL || *text < '0' || *text > '9')
        return -1;
    long number = strtol(text, NULL, 10);
    return number > INT32_MAX ? -1 : (int32_t)number;
}

/* -1 outside a step. Later releases of Slurm give a batch script a negative id, which is none. */
static inline int32_t own_slurm_step(void)
{
    return number_in("SLURM_STEP_ID");
}

#endif
