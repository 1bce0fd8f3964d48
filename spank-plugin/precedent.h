/* Spares an srun that is a job of its own the core and the policy's parser, where an earlier srun
 * of the same user on this host has found that the policy leaves all such jobs alone.
 *
 * FOLDER/mpiprof-precedents.UID holds hashes of the policy's text and of the kind of job, so any
 * edit voids them. Only that user reads or writes it. If it is lost, damaged or someone else's,
 * each srun decides for itself. Needs only libc. */
#ifndef MPIPROF_PRECEDENT_H
#define MPIPROF_PRECEDENT_H

#include "policies/policy.h"

#define PRECEDENT_FOLDER "/dev/shm"

/* What slurmctld tells an srun of the job that it has made. The texts may be NULL, and partition
 * and QOS may be comma lists. */
struct job_kind {
    const char *partition, *account, *qos;
    uint32_t nodes;
};

/* Whether a job of this kind that does not ask is known to be left alone by the policy as it is
 * now. `policy_path` is as for policy_load(). */
bool precedent_spares(const char *folder, const char *policy_path, const struct job_kind *kind);

/* Records that the policy with this digest leaves such jobs alone; with a NULL `kind`, all jobs. */
void precedent_set(const char *folder, uint64_t digest, const struct job_kind *kind);

#endif
