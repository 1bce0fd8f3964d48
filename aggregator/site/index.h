/* A user folder's index: one summary line for each finished job, so that nobody has to open every
 * report. It is only a cache. What it lacks is read from the reports, and it may be deleted.
 * Never call this as root for another user's folder. */
#ifndef MPIPROF_SITE_INDEX_H
#define MPIPROF_SITE_INDEX_H

#include <glib.h>

#include "common/error.h"

#define INDEX_NAME ".index"
#define INDEX_MAX_BYTES (512 << 20) /* a larger file is ignored */

/* Adds or renews the line of a job whose report is written. `results` is the path under the user
 * folder, also if that is a link. Call it as the job's user. */
int index_add(const char *results, struct error *error);

/* Drops the lines of jobs that are gone and adds those that are missing. Call it as the user,
 * after removing jobs. */
int index_refresh(const char *user_folder, struct error *error);

enum index_reading {
    INDEX_REBUILD = 1 << 0,    /* trust no line: read every report */
    INDEX_UNFINISHED = 1 << 1, /* also jobs that have no final report, from their records */
};

/* Appends one line for each job that is in the folder now. `reading` is a set of the bits above.
 * The folder's owner also brings the file up to date. */
int index_read(const char *user_folder, unsigned reading, GString *lines, struct error *error);

#endif
