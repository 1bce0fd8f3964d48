/* Slurm's record of a job. Each function here makes one request to slurmctld. */
#ifndef MPIPROF_SLURM_JOB_H
#define MPIPROF_SLURM_JOB_H

#include "spank-plugin/verdict.h"

/* Of a heterogeneous job, the whole, whichever component `id` is. That may take a second request.
 */
int slurm_job_load(uint64_t id, struct slurm_job *job, struct error *error);

/* What Slurm knows of one job, or with SLURM_JOBS_OF_USER of all the caller's. */
#define SLURM_JOBS_OF_USER 0
struct slurm_jobs *slurm_jobs_load(uint64_t id);
void slurm_jobs_destroy(struct slurm_jobs *jobs);

enum job_progress {
    JOB_IS_ACTIVE,
    JOB_IS_ENDING, /* it has its final state, but is still on some nodes */
    JOB_IS_OVER,
};

/* How far the attempt of `record` has come. Unless it is active, and if `record` has no state yet,
 * fills in state, end and exit code. */
enum job_progress slurm_jobs_judge(const struct slurm_jobs *jobs, struct job_record *record);

/* Whether job `id` or a component of it runs. With `or_waits`, it may also wait, or be an array. */
bool slurm_jobs_any_runs(const struct slurm_jobs *jobs, uint64_t id, bool or_waits);

/* The name of the cluster that answers these requests. */
int slurm_cluster_name(char *name, size_t size);

#endif
