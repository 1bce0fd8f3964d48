/* The plugin has two parts. Slurm loads spank_mpiprof.so for every step, so that is tiny. It loads
 * the core, mpiprof-plugin.so, only if there is something to decide or to do.
 *
 * Nothing here can fail a job or drain a node. `policy_path` is plugstack.conf's policy=, or NULL.
 */
#ifndef MPIPROF_CORE_H
#define MPIPROF_CORE_H

#include <slurm/spank.h>
#include <stdbool.h>
#include <string.h>

#include "spank-plugin/memo.h"
#include "spank-plugin/precedent.h"

/* srun, sbatch and salloc, as the user. */
struct client_hooks {
    /* Only a bad SPEC returns -1, which refuses the submission. */
    int (*check_spec)(const char *policy_path, const char *spec);
    /* srun: before it copies its environment for the components of a heterogeneous step, when it
     * knows its job, and at its end. `kind` is NULL unless slurmctld has told it. */
    void (*prepare_components)(void);
    void (*decide)(spank_t spank, const char *policy_path, const struct memo *earlier,
                   const struct job_kind *kind);
    void (*end)(void);
};

/* slurmstepd. Only `inject` runs as the user. */
struct step_hooks {
    void (*prepare)(spank_t spank, const char *policy_path);
    /* In each task: in the job's namespaces, and then just before it is executed. */
    void (*enter)(void);
    void (*inject)(spank_t spank);
    void (*task_ended)(spank_t spank);
    void (*end)(void);
};

/* slurmd's start, and the epilog, as root. Neither waits for its work. */
struct node_hooks {
    void (*started)(const char *policy_path);
    void (*job_ended)(spank_t spank, const char *policy_path);
};

/* What the core exports. */
#pragma GCC visibility push(default)
extern const struct client_hooks mpiprof_client;
extern const struct step_hooks mpiprof_step;
extern const struct node_hooks mpiprof_node;
#pragma GCC visibility pop

/* In slurmstepd: a variable of the step, or NULL if it is unset or empty. */
static inline const char *step_variable(void *spank, const char *name)
{
    char **entry = NULL;
    size_t length = strlen(name);
    for (spank_get_item(spank, S_JOB_ENV, &entry); entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] != '\0' ? *entry + length + 1 : NULL;
    }
    return NULL;
}

/* The SPEC that the option's argument stands for. A bare option comes in three ways. */
static inline const char *spec_of_option(const char *argument)
{
    bool is_bare = argument == NULL || argument[0] == '\0' || strcmp(argument, "(null)") == 0;
    return is_bare ? "adaptive" : argument;
}

#endif
