/* `mpiprof run`: profiles a command without Slurm's help, around a launcher or under one. */
#ifndef MPIPROF_RUN_H
#define MPIPROF_RUN_H

#include "policies/policy.h"

struct run_request {
    char **argv;
    const struct policy *policy;
    const struct spec *spec;
    const char *folder; /* NULL: the SPEC's dir=, else a new one in the working folder */
    bool force;         /* replace earlier results */
};

/* Ends the process as the command ended. A fault of ours leaves the command running unprofiled.
 * Returns, with an exit code and the cause printed, only if the command was not started. */
int run_profiled(const struct run_request *request);

/* The scratch folder of the run that has these results; g_free() it. */
char *run_scratch_of(const char *results, const struct policy *policy);

/* If these are the caller's results of `mpiprof run`, ships what it has left in this node's
 * scratch: it may have been killed together with its collector. */
void run_pack_leftovers(const char *results);

#endif
