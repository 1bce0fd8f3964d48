/* Work that must not hold up its caller, and work that root does for a user. Needs only libc. */
#ifndef MPIPROF_PROCESS_H
#define MPIPROF_PROCESS_H

#include <sys/types.h>

#include "common/error.h"

/* Runs work(data) in a process of its own session that is no child of the caller, and waits at most
 * `wait_ms` for it to close its standard output, the only descriptor that it has apart from
 * /dev/null. Up to `size` bytes of that go to `output`, and their number is returned.
 * After the time it returns -1 with ETIMEDOUT, and the work goes on. */
ssize_t process_detach(void (*work)(void *data), void *data, int wait_ms, void *output,
                       size_t size);

/* The same for the program argv[0], which gets only the variables that process_trim_environment()
 * keeps. */
ssize_t process_detach_program(const char *const argv[], int wait_ms, void *output, size_t size);

/* Drops all variables but the search path, language and time zone, and those that lead to the
 * policy and to Slurm. */
void process_trim_environment(void);

/* Becomes `uid` for good, with that user's groups. `gid` may be PROCESS_USUAL_GROUP. The user
 * cannot trace the process afterwards. Does nothing if the caller is `uid`. */
#define PROCESS_USUAL_GROUP ((gid_t)-1)
int process_become(uid_t uid, gid_t gid, struct error *error);

#endif
