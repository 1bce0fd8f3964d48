/* Where results folders lie, and what is in them. Call all this as the job's user. Needs only libc.
 *
 *   STORE/USER/                  closed to all but the user and the admin group; what is inside is
 *                                open, so that the folder alone decides. USER.XXXXXX if someone
 *                                else took the name. Names with a leading dot are not jobs.
 *   STORE/USER/.sweep            locked while a sweep is at work on this user
 *   STORE/USER/JOBID[.N]/        a results folder, or a link to one that dir=PATH put elsewhere
 *       job                      common/job_record.h
 *       nodes/                   common/bundle.h
 *       report.json.zst, report.html
 *       pending/NODE.JOBID       while that node takes part; one that stays names a lost node
 *       mail-due                 until the mail has gone, or is known to be unwanted
 *       keep                     spares the job from retention
 *       finished                 the job has ended, and its report is written and in the index
 *       index-due                late bundles have renewed the report since then
 */
#ifndef MPIPROF_RESULTS_H
#define MPIPROF_RESULTS_H

#include <sys/types.h>

#include "common/job_record.h"
#include "common/path.h"

#define RESULTS_REPORT "report.json.zst"
#define RESULTS_PAGE "report.html"
#define RESULTS_NODES "nodes"
#define RESULTS_PENDING "pending"
#define RESULTS_MAIL_DUE "mail-due"
#define RESULTS_INDEX_DUE "index-due"
#define RESULTS_KEEP "keep"
#define RESULTS_FINISHED "finished"
#define RESULTS_LOCK "lock"

/* In STORE/USER, while a heterogeneous step runs. */
#define RESULTS_DEPOSIT_PREFIX ".step."

/* In STORE/USER, while the sweep cannot bring the user down to their share of the store's cap. */
#define RESULTS_OVER_SHARE ".over-share"

/* A site that names no store gets STORE/USER in this folder of each user's home. */
#define RESULTS_IN_HOME "mpiprof"

/* The user's login name, or the number if the host knows none. */
void results_user_name(uid_t uid, char *name, size_t size);

/* Finds the calling user's folder in `store` (NULL: the one in the home folder), and makes it if
 * there is none. `admin_group`, a name or number or NULL, is let in. */
int results_user_folder(const char *store, const char *admin_group, char folder[PATH_MAX],
                        struct error *error);

/* Lets that group read a folder of the calling user's, where the file system allows it. */
void results_admit_group(const char *folder, const char *name);

/* Finds or makes the results folder of `record`'s attempt, and puts the record there if it is new.
 * No other job's results are touched. It is in `user_folder`, unless `dir` is not NULL: then it is
 * `dir` if that is absent or empty, else a folder in `dir`, and `user_folder` (may be NULL) gets a
 * link to it. */
int results_claim(const char *user_folder, const char *dir, const struct job_record *record,
                  char results[PATH_MAX], struct error *error);

/* Removes the folder of an ended job that nobody asked to profile, if no node delivered anything or
 * was lost. Returns whether it did. */
bool results_discard_if_unused(const char *results, const struct job_record *record);

#endif
