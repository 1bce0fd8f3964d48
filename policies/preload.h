/* The values of LD_PRELOAD and ASAN_OPTIONS for a profiled step. Needs only libc. */
#ifndef MPIPROF_PRELOAD_H
#define MPIPROF_PRELOAD_H

#include "common/error.h"

/* Returns `sampler`, then all of `current` (which may be NULL) but other copies of the sampler,
 * from whichever folder. So it may be applied again and again. The caller frees the result.
 * Fails if the loader could not read the path, because it holds a space or a colon. */
char *preload_prepend(const char *sampler, const char *current, struct error *error);

/* Returns `current` without any copy of the sampler, for a step that inherited it and is not to
 * be profiled. It may be "". The caller frees it. */
char *preload_remove(const char *sampler, const char *current, struct error *error);

/* Without it, GCC's AddressSanitizer ends any program in which a library comes before its own.
 * Users write it with 0, so theirs is not taken for ours and removed. */
#define PRELOAD_ASAN_OPTION "verify_asan_link_order=no"
#define ENV_ASAN_OPTIONS "ASAN_OPTIONS"

/* Returns that option, then `current` (which may be NULL), so that the user's word holds. It may be
 * applied again and again. The caller frees the result, which is NULL if memory is short. */
char *preload_add_asan_option(const char *current);

/* Returns what `current` was before that: NULL, or a part of it. */
const char *preload_skip_asan_option(const char *current);

#endif
