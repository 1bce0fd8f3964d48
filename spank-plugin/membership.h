/* How the last node of a job knows that it is the last. All this runs as the job's user.
 *
 * A node that starts a profiled step puts its name into the results' pending folder, and takes it
 * out when the job has ended and its data is in the store. Whoever then succeeds in removing the
 * empty folder is the last. No node counts or lists the others.
 *
 *   JOB_FOLDER/KEY/                ENV_SCRATCH; one for each results folder of the job
 *   JOB_FOLDER/KEY/HOST/           the ranks' node folder
 *   JOB_FOLDER/KEY/.as.NODE.JOBID  a link to the results folder */
#ifndef MPIPROF_MEMBERSHIP_H
#define MPIPROF_MEMBERSHIP_H

#include "spank-plugin/scratch.h"

/* Called by every task; only the first on the node goes to the store. Writes ENV_SCRATCH's value.
 */
int membership_join(const struct scratch_job *job, const char *node, const char *results,
                    char scratch[PATH_MAX], struct error *error);

/* For a node that cannot record its part: it enters and never leaves, so the report names it. */
void membership_be_missed(const struct scratch_job *job, const char *node, const char *results);

struct departure {
    /* Moves ended ranks to the store. Returns 0 if nothing is left in the node folder. */
    int (*pack)(const char *node_folder, const char *results, void *data);
    /* On the first node to leave, while Slurm still remembers the job. */
    void (*first)(const char *results, void *data);
    void (*last)(const char *results, void *data);
    void *data;
};

/* Packs all of the job's node folders. */
void membership_ship(const struct scratch_job *job, const struct departure *departure);

/* Ships, leaves, and empties the job's folder. What the store did not take stays, for a later
 * call; the result is then -1. */
int membership_leave(const struct scratch_job *job, const struct departure *departure);

#endif
