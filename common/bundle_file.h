/* A file of bundle frames, as its writers see it.
 *
 * Frames are only ever appended, so a file that is cut between two of them would look whole. It
 * therefore starts with a mark, a skippable zstd frame, that says how long it is at least. */
#ifndef MPIPROF_BUNDLE_FILE_H
#define MPIPROF_BUNDLE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define BUNDLE_MARK_SIZE 24

/* Returns a descriptor that appends, or -1 with errno. Makes the file and its folder if they are
 * absent, follows no link, and refuses all but a regular file. One that is found cut goes on
 * looking so to readers, whatever is appended. */
int bundle_file_open(const char *path, struct error *error);

/* Appends all of `bytes`. Returns 0, or -1 with errno. */
int bundle_file_write(int fd, const void *bytes, size_t size);

/* Appends all of the file `path`, which stays as damaged as it is. Returns 0, or -1 with errno. */
int bundle_file_append_file(int fd, const char *path);

/* Notes the present length in the mark. Call it once what was appended is synced and will stay. If
 * it fails or never comes, the file is as readable as before. */
void bundle_file_seal(int fd);

/* What the mark says; 0 if the file has no sound one. */
uint64_t bundle_file_sealed_length(int fd);

/* Fails unless the file has its mark, and is as long as that says. Writers may be at work. */
int bundle_file_check(int fd, struct error *error);

/* Whether `bytes` start with a mark. Joined files have some between their frames. */
bool bundle_file_is_mark(const void *bytes, size_t size);

#endif
