/* How the plugin has the uncore counters opened for a job's collector. Needs only libc. */
#ifndef MPIPROF_UNCORE_LAUNCH_H
#define MPIPROF_UNCORE_LAUNCH_H

#include <sys/types.h>

#include "common/error.h"

/* Call as root, once a step, before its tasks start, and only if the site enables uncore counters
 * and the job has the node alone. Starts mpiprof-uncore, which opens the counters, becomes `uid`
 * and tells that user's collector their readings. Does not wait for it, and leaves no child to
 * reap. Returns a close-on-exec descriptor: the helper ends when that is closed. */
int uncore_launch(uid_t uid, gid_t gid, struct error *error);

#endif
