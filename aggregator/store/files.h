/* Folders, for the store's own files. */
#ifndef MPIPROF_STORE_FILES_H
#define MPIPROF_STORE_FILES_H

#include <glib.h>

#include "common/results.h"

/* The sorted names in `folder` that do not start with a dot; none if it cannot be read. */
char **files_list(const char *folder);

/* The bytes of the calling user's files under `path`. Follows no link. What others have put there
 * must not count against that user. */
uint64_t files_size(const char *path);

/* Opens FOLDER/NAME for flock(), and makes it if it is absent. */
int files_open_lock(const char *folder, const char *name, struct error *error);

/* Takes that lock, unless another process still holds it after `seconds`. */
bool files_try_lock(int lock, unsigned seconds);

/* Waits for the job's lock, and returns a descriptor that holds it until it is closed. */
int files_lock(const char *results, struct error *error);

/* Does `work` on the job while it holds that lock. */
int files_while_locked(const char *results, int (*work)(const char *results, struct error *error),
                       struct error *error);

/* Whether another process holds that lock, and still does after a moment. It may be a command that
 * its user has suspended, so work on many jobs passes over such a one. */
bool files_stays_locked(const char *results);

/* Whether the job's user has write-protected it, as with `chmod -R a-w`. */
bool files_are_protected(const char *results);

/* Replaces FOLDER/NAME in one atomic step. */
int files_write(const char *folder, const char *name, const char *text, struct error *error);

#endif
