/* Root parses nothing that a user could have written: a command first gives up root, for good.
 * For any other caller these do nothing. */
#ifndef MPIPROF_LEAVE_ROOT_H
#define MPIPROF_LEAVE_ROOT_H

#include <sys/types.h>

#include "common/error.h"

int leave_root_for(uid_t user, struct error *error);

/* For what many users have written. */
int leave_root_for_nobody(struct error *error);

/* Call it before reading `path`, a file or a results folder. The caller stays root only if no user
 * could have written or replaced any of that. Otherwise it becomes that user, or `nobody` if there
 * are many. Fails if the path is missing, or closed to that user. */
int leave_root_to_read(const char *path, struct error *error);

#endif
