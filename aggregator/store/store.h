/* Jobs in the store, as their user sees them. For the layout, see common/results.h.
 * Strings and lists that are returned are the caller's, to free with g_free() or g_strfreev(). */
#ifndef MPIPROF_STORE_H
#define MPIPROF_STORE_H

#include <glib.h>

#include "common/results.h"
#include "policies/policy.h"

/* The folders STORE/USER that `uid` owns, or with STORE_ANY_USER all. Never NULL. */
#define STORE_ANY_USER ((uid_t)-1)
char **store_user_folders(const struct policy *policy, uid_t uid);

/* The results folders in one STORE/USER, and links to such, in no order. Never NULL. */
char **store_jobs(const char *user_folder);

/* Turns a command's JOB into the path of a results folder or of a report file. JOB is a path, a
 * job id (its newest attempt), ID.N, ARRAY_TASK, or NULL: $SLURM_JOB_ID, else the user's newest.
 * An id is sought among the caller's jobs, then among all that the caller may read, where only one
 * user may have it. Root gives up its rights for good, as leave_root_to_read() says. Of a job that
 * has just ended, it waits a moment for the last nodes. `policy_path` may be NULL. */
char *store_resolve(const char *job, const char *policy_path, struct error *error);

/* Gives the path of the report file for what store_resolve() returned. It aggregates first, under
 * the job's lock, if there is no report or bundles are newer. It does so only as the owner: others
 * get the report as it is. Sends no mail. */
char *store_report(const char *resolved, struct error *error);

/* Whether the caller owns the results folder. */
bool store_is_own(const char *results);

/* If the job has just ended, waits a few seconds at most for its nodes to say that they are done.
 */
void store_await_nodes(const char *results);

/* The nodes that took part and never said that they were done, sorted. Meaningful once the
 * record has a state. Never NULL. */
char **store_missing_nodes(const char *results);

/* Marks a job of the caller's to be spared by retention, or takes the mark away. */
int store_keep(const char *results, bool keep, struct error *error);

enum store_caller {
    STORE_ON_NODE,
    STORE_IN_SWEEP,
};

/* Finishes a job whose record has a state: aggregates, indexes and mails. Any number of processes
 * may call it, and any may be killed: what is done is not done again, but late bundles renew the
 * report. A mail that fails is left for the next call, and is an error. */
int store_finish(const char *results, const struct policy *policy, enum store_caller caller,
                 struct error *error);

#endif
