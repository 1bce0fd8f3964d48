/* The files of a node folder. A rank's file is renamed as it moves along:
 *
 *   rank.ID      its process may still run
 *   ended.ID     the collector, if there is one, is done with it
 *   packed.ID    in the batch that is being shipped, or has been
 *
 * NAME.ID is state that the collector or a probe keeps for it. */
#ifndef MPIPROF_NODE_FOLDER_H
#define MPIPROF_NODE_FOLDER_H

#include <glib.h>
#include <stdbool.h>

#include "common/environment.h"

#define ENDED_FILE_PREFIX "ended."
#define PACKED_FILE_PREFIX "packed."

/* What follows `prefix` in the names that start with it, in natural order. Never NULL. */
GPtrArray *node_folder_list(const char *folder, const char *prefix);

/* Whether any name starts with `prefix`. */
bool node_folder_has(const char *folder, const char *prefix);

bool node_folder_has_live_rank(const char *folder);

/* FOLDER/PREFIXID; g_free() it. */
char *node_folder_path(const char *folder, const char *prefix, const char *id);

/* Gives a file another prefix. Returns -1 with errno on failure. */
int node_folder_rename(const char *folder, const char *id, const char *from, const char *to);

/* Only the holder of this lock, the folder's own flock(), watches ranks or declares them ended.
 * Returns its descriptor, or -1 with errno, EWOULDBLOCK if it is taken. */
int node_folder_try_watch(const char *folder);

/* The node folder of this host in a job's scratch folder; g_free() it. */
char *node_folder_here(const char *job_scratch);

#endif
