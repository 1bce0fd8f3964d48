/* How root works on a user's folder: never itself, but in a child that has become the owner. */
#ifndef MPIPROF_AS_OWNER_H
#define MPIPROF_AS_OWNER_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Appends its answer to `output`. Returns 0, or -1 with `error`. */
typedef int (*owner_work)(const char *folder, void *data, GString *output, struct error *error);

/* Whose a folder in the store is. Its user may put something of root's in its place at any time, so
 * this is asked once, and is false for all but a folder, and for one of root's that others may
 * write to. */
bool as_owner_find(const char *folder, uid_t *owner);

/* Runs `work` in a child, as `owner` if the caller is root, and appends its answer to `output`,
 * which may be NULL. The answer counts even if the work fails. The child is killed after
 * `timeout_seconds`, since the owner can stop it or make it wait. */
int as_owner(uid_t owner, const char *folder, owner_work work, void *data, unsigned timeout_seconds,
             GString *output, struct error *error);

#endif
