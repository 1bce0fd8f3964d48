/* The variables that make a task profiled. Needs no Slurm. */
#ifndef MPIPROF_INJECTION_H
#define MPIPROF_INJECTION_H

#include <stdbool.h>

#include "spank-plugin/verdict.h"

/* A task's variables. What `get` returns lasts until the next `set`, which may be given it, and
 * which unsets on NULL. */
struct environment {
    const char *(*get)(void *data, const char *name);
    void (*set)(void *data, const char *name, const char *value);
    void *data;
};

/* The caller's own. */
extern const struct environment own_environment;

/* Whether the plugin is to keep out: the step is one of mpiprof's own, or `mpiprof run` is in
 * charge of it. */
bool injection_is_unwanted(const struct environment *environment);

/* Tells the nodes, and later steps, what was decided. */
void injection_publish(const struct environment *environment, const struct memo *memo);

/* The same for a job that did not ask, and that is not profiled. `any_executable`: see memo_key().
 */
void injection_leave_alone(const struct environment *environment, uint64_t job_id,
                           bool any_executable);

/* Finds the sampler, and checks that it and the programs that it needs can be used from here. */
int injection_find_sampler(char sampler[PATH_MAX], struct error *error);

int injection_apply(const struct environment *environment, const struct verdict *verdict,
                    const char *sampler, const char *scratch, struct error *error);

/* Takes out what the task inherited from a profiled step or job. */
void injection_withdraw(const struct environment *environment);

#endif
