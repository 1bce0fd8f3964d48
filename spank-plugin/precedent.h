/* Spares an srun the core and the policy's parser, where an earlier srun of the same user on this
 * host has found that the policy leaves such a job alone, or this executable in this job.
 *
 * FOLDER/mpiprof-precedents.UID holds hashes of the policy's text and of what the jobs have in
 * common, so any edit voids them. Only that user reads or writes it. If it is lost, damaged or
 * someone else's, each srun decides for itself. Needs only libc. */
#ifndef MPIPROF_PRECEDENT_H
#define MPIPROF_PRECEDENT_H

#include <time.h>

#include "policies/policy.h"

#define PRECEDENT_FOLDER "/dev/shm"

/* A user's name and groups change with no edit of the policy. What rests on them lasts to the next
 * multiple of this. */
#define PRECEDENT_OWNER_SECONDS 60

/* What slurmctld tells an srun of the job that it has made. The texts may be NULL, and partition
 * and QOS may be comma lists. */
struct job_kind {
    const char *partition, *account, *qos;
    uint32_t nodes;
};

/* A job of the caller's that does not ask to be profiled. */
struct unasked_job {
    uint64_t id;
    const struct job_kind *kind; /* NULL for a step in a job, which is then a kind of its own */
    const char *executable;      /* may be NULL */
    time_t now;
};

/* What a precedent rests on. Each takes in those before it. */
enum precedent_basis {
    PRECEDENT_POLICY,
    PRECEDENT_KIND,
    PRECEDENT_OWNER,
    PRECEDENT_EXECUTABLE,
    PRECEDENT_NONE,
};

/* The first precedent by which the policy, as it is now, leaves the job alone. `policy_path` is as
 * for policy_load(). */
enum precedent_basis precedent_find(const char *folder, const char *policy_path,
                                    const struct unasked_job *job);

/* Records that of the jobs that have `basis` in common with this one, the policy with this digest
 * profiles none that `share` does not draw. */
void precedent_set(const char *folder, uint64_t digest, const struct unasked_job *job,
                   enum precedent_basis basis, uint64_t share);

#endif
