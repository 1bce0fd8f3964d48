/* What becomes of a step, decided once for all its nodes: by srun, or on the batch script's node.
 * Runs as the job's user. Needs no Slurm. */
#ifndef MPIPROF_VERDICT_H
#define MPIPROF_VERDICT_H

#include "common/job_record.h"
#include "policies/policy.h"
#include "spank-plugin/memo.h"
#include "spank-plugin/precedent.h"

struct verdict {
    struct plan plan; /* PLAN_OFF unless the step is profiled */
    char results[PATH_MAX];
    char key[MEMO_KEY_SIZE];
    bool failed;         /* it is not profiled because something went wrong */
    struct error notice; /* one line for the user, or "" */
};

/* The job as Slurm records it. */
struct slurm_job {
    struct job_record record;
    uint32_t tasks;
};

struct step {
    /* Id, uid and gid. The executable is NULL unless the step runs one program, and no launcher. */
    struct job_facts facts;
    const struct job_kind *kind; /* NULL unless Slurm has told it unasked */
    const char *request;         /* or NULL */
    const char *results;         /* the folder of an earlier verdict on the same request, or NULL */
    const char *obstacle;        /* why the step cannot be profiled, or NULL */
    /* Called at most once, and only if the answer matters. */
    int (*load_job)(uint64_t id, struct slurm_job *job, struct error *error);
    /* Likewise. NULL if `obstacle` covers it. */
    int (*find_sampler)(char sampler[PATH_MAX], struct error *error);
};

/* Never fails: whatever goes wrong leaves the step unprofiled, with a notice. `policy` is NULL if
 * it could not be read; step->obstacle then says why. Makes the results folder. */
void verdict_decide(const struct policy *policy, const struct step *step, struct verdict *verdict);

/* Sets the widest precedent in `folder` that leaves this step alone, if there is one. The step has
 * a kind and no request. */
void verdict_set_precedent(const char *folder, const struct policy *policy, const struct step *step,
                           time_t now);

/* Returns `text`, or NULL if the step is not profiled. */
const char *verdict_format(const struct verdict *verdict, char text[VERDICT_TEXT_SIZE]);

/* Reads plan and results. */
int verdict_parse(const char *text, struct verdict *verdict, struct error *error);

#endif
