/* Work on files for which a job waits. A stalled file system must not stall the job. */
#ifndef MPIPROF_ERRAND_H
#define MPIPROF_ERRAND_H

#include <stddef.h>

#include "common/error.h"

#define ERRAND_WAIT_SECONDS 15

typedef int (*errand)(const void *data, void *answer, struct error *error);

/* Runs `work` in another process, which fills the `size` bytes of `answer`. Fails if that takes
 * longer than ERRAND_WAIT_SECONDS, and the process is then ended. Errors name `place`, such as
 * ERRAND_STORE. */
#define ERRAND_STORE "the store"
int errand_run(const char *place, errand work, const void *data, void *answer, size_t size,
               struct error *error);

#endif
