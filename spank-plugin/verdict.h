/* What becomes of a step, decided once for all its nodes: by srun, or on the batch script's node.
 * Runs as the job's user. Needs no Slurm. */
#ifndef MPIPROF_VERDICT_H
#define MPIPROF_VERDICT_H

#include "common/job_record.h"
#include "policies/policy.h"

/* Slurm passes on variables that start with SLURM even under --export=NONE. */
#define ENV_REQUEST "SLURM_MPIPROF"         /* the user's SPEC */
#define ENV_SKIP "SLURM_MPIPROF_SKIP"       /* set by our own steps, which are left alone */
#define ENV_VERDICT "SLURM_MPIPROF_VERDICT" /* verdict_format(), only if the step is profiled */
#define ENV_DECIDED "SLURM_MPIPROF_DECIDED" /* verdict.key */
#define ENV_TICKET "SLURM_MPIPROF_TICKET"   /* only in a heterogeneous step */

/* The first letter of a key: whether the verdict holds for a step of any executable. */
#define VERDICT_FOR_ALL '+'
#define VERDICT_FOR_ONE '-'

#define VERDICT_KEY_SIZE 48
#define VERDICT_TEXT_SIZE (PLAN_TEXT_MAX + PATH_MAX + 1)

struct verdict {
    struct plan plan; /* PLAN_OFF unless the step is profiled */
    char results[PATH_MAX];
    char key[VERDICT_KEY_SIZE]; /* names the job and the request */
    struct error notice;        /* one line for the user, or "" */
};

/* The job as Slurm records it. */
struct slurm_job {
    struct job_record record;
    uint32_t tasks;
};

struct step {
    uint64_t job_id;
    uid_t uid;
    gid_t gid;
    const char *request;    /* or NULL */
    const char *executable; /* NULL unless the step runs one program, and no launcher */
    const char *results;    /* the folder of an earlier verdict on the same request, or NULL */
    const char *obstacle;   /* why the step cannot be profiled, or NULL */
    /* Called at most once, and only if the answer matters. */
    int (*load_job)(uint64_t id, struct slurm_job *job, struct error *error);
    /* Likewise. NULL if `obstacle` covers it. */
    int (*find_sampler)(char sampler[PATH_MAX], struct error *error);
};

void verdict_key(uint64_t job_id, const char *request, char key[VERDICT_KEY_SIZE]);

/* Never fails: whatever goes wrong leaves the step unprofiled, with a notice. `policy` is NULL if
 * it could not be read; step->obstacle then says why. Makes the results folder. */
void verdict_decide(const struct policy *policy, const struct step *step, struct verdict *verdict);

void verdict_format(const struct verdict *verdict, char text[VERDICT_TEXT_SIZE]);

/* Reads plan and results. */
int verdict_parse(const char *text, struct verdict *verdict, struct error *error);

/* srun has copied its environment for all but one component of a heterogeneous step by the time it
 * knows the job. So it leaves the verdict's text in the user's folder, under a ticket that it drew
 * beforehand. A NULL text takes it away again. Collecting gives "" if there is none. */
int verdict_deposit(const struct policy *policy, const char *ticket, const char *text,
                    struct error *error);
int verdict_collect(const struct policy *policy, const char *ticket, char text[VERDICT_TEXT_SIZE],
                    struct error *error);

#endif
