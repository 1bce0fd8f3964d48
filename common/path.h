/* Files and folders by name, for code that has only libc. */
#ifndef MPIPROF_PATH_H
#define MPIPROF_PATH_H

#include <limits.h>
#include <stdbool.h>

#include "common/error.h"

/* Writes FOLDER/NAME. Fails with ENAMETOOLONG, leaving "" in `path`. */
int path_join(char path[PATH_MAX], const char *folder, const char *name);

/* Whether FOLDER/NAME exists. */
bool path_exists(const char *folder, const char *name);

/* Whether `folder` can be read and has no entry, apart from those that start with `ignored`, which
 * may be NULL. */
bool path_is_empty(const char *folder, const char *ignored);

/* Makes the empty file FOLDER/NAME unless it exists. */
int path_touch(const char *folder, const char *name, struct error *error);

/* Removes `path` and all below it, following no link. That it is absent is no error. */
int path_remove(const char *path, struct error *error);

#endif
