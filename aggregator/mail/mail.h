/* The report e-mail. Call all this as the job's user, where policy->mail.send says.
 *
 * A job's RESULTS_MAIL_DUE file is the whole state. The caller makes it once, before the job is
 * first marked RESULTS_FINISHED. These functions remove it when the mail has gone or is unwanted,
 * also if the caller is killed meanwhile. Any number of processes may call them at once. */
#ifndef MPIPROF_MAIL_H
#define MPIPROF_MAIL_H

#include "policies/policy.h"

#define MAIL_RETRY_DAYS 7

/* Sends the mail of a job whose report is written, if one is due. A task of an array is left for
 * mail_array(). After a failure the mail stays due, for MAIL_RETRY_DAYS. */
int mail_job(const char *results, const struct policy *policy, struct error *error);

/* Sends one digest for the tasks of an array whose mail is due. Call it once Slurm has no task of
 * the array waiting or running, and after marking your own task RESULTS_FINISHED: it does nothing
 * while any task in `user_folder` lacks that mark. */
int mail_array(const char *user_folder, uint64_t array_id, const struct policy *policy,
               struct error *error);

#endif
