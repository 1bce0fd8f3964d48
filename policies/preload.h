/* The value of LD_PRELOAD for a profiled step. Needs only libc. */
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

#endif
