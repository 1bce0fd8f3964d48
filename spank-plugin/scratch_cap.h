/* A job's scratch folder as a tmpfs of its own, so that filling it takes no room from another job.
 * All this is root's work. */
#ifndef MPIPROF_SCRATCH_CAP_H
#define MPIPROF_SCRATCH_CAP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Mounts the user's tmpfs on the empty `folder`. `limit` is the site's max_scratch_per_node, or 0.
 * Fails, and changes nothing, if `folder` is on a disk, or if the job's tasks or its epilog might
 * not see the mount. */
int scratch_cap_mount(const char *folder, uint64_t limit, uid_t uid, gid_t gid);

/* Packing needs a little room, which the job may not have left. */
void scratch_cap_widen(const char *folder);

/* The bytes that it holds, or 0 if `folder` is no mount. */
uint64_t scratch_cap_used(const char *folder);

/* Finds the mount whose folder has this name. Else it leaves `folder` as it is. */
void scratch_cap_find(const char *name, char folder[PATH_MAX]);

/* Unmounts it, if it is empty. */
int scratch_cap_unmount(const char *folder);

/* job_container/tmpfs gives a job its own view of mounts before ours is made. So slurmstepd takes a
 * copy of the mount (a descriptor, or -1 if there is none), which a task attaches if it lacks it.
 */
int scratch_cap_copy(const char *folder);
void scratch_cap_attach(int copy, const char *folder);

/* Whether that copy is known to hold no data, as after a step without MPI. */
bool scratch_cap_is_unused(int copy);

#endif
