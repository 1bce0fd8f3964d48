/* Starts the node's collector, as common/environment.h describes, unseen by the program: it gets
 * no SIGCHLD, no child to wait for, and none of its fork handlers runs. */
#ifndef MPIPROF_COLLECTOR_START_H
#define MPIPROF_COLLECTOR_START_H

#include <stdint.h>

/* Does nothing if this step's collector holds the lock. Failure is silent: the rank's counts do not
 * need a collector, and the report says when there was none. */
void collector_start(const char *node_folder, uint32_t step_id);

#endif
