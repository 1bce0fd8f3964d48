/* Root's side of node scratch. Root makes and removes a job's folder, and opens nothing in it.
 *
 *   SCRATCH/JOBID.UID/       the user's alone: see membership.h
 *   SCRATCH/JOBID.UID.ended  root's note that the job has left this node */
#ifndef MPIPROF_SCRATCH_H
#define MPIPROF_SCRATCH_H

#include "policies/policy.h"

#define SCRATCH_DEFAULT "/run/mpiprof"

struct scratch_job {
    uint32_t id;
    uid_t uid;
    gid_t gid; /* PROCESS_USUAL_GROUP unless it is known */
    char folder[PATH_MAX];
};

/* `policy` is NULL if it could not be read. */
static inline const char *scratch_root(const struct policy *policy)
{
    return policy != NULL && policy->scratch != NULL ? policy->scratch : SCRATCH_DEFAULT;
}

void scratch_job_init(struct scratch_job *job, const char *root, uint32_t id, uid_t uid);

/* The `root` that the job's folder is in. */
char *scratch_job_root(const struct scratch_job *job, char root[PATH_MAX]);

/* For when no policy tells `root`: takes the folder on which the job has a mount, if any. */
void scratch_job_locate(struct scratch_job *job);

/* Makes the job's folder, and the one above it, where they are absent. Where it can, it caps the
 * folder by `limit`: see scratch_cap.h. Data that the store never takes must not eat up the node's
 * memory, so it refuses a user whose long-ended jobs hold `limit` bytes, or many folders. */
int scratch_job_make(const struct scratch_job *job, uint64_t limit, struct error *error);

/* Whether an earlier step has made it, with a mount of its own. Touches no other scratch, which
 * might stall. */
bool scratch_job_is_ready(const struct scratch_job *job);

/* Whether the folder is there, and the user's. */
bool scratch_job_exists(const struct scratch_job *job);

/* Also makes room for packing. */
void scratch_job_mark_ended(const struct scratch_job *job);
bool scratch_job_has_ended(const struct scratch_job *job);

/* Removes the folder, and the note with it, if the user's side has emptied it. */
void scratch_job_remove(const struct scratch_job *job);

/* Whether any job that has left this node still has a folder in `root`. */
bool scratch_has_leftovers(const char *root);

/* Calls `visit` for each job's folder in `root`, and removes notes whose folder is gone. */
void scratch_each_job(const char *root, void (*visit)(const struct scratch_job *job, void *data),
                      void *data);

#endif
