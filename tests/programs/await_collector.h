/* For programs so short that a collector that comes late would miss much of them. */
#ifndef AWAIT_COLLECTOR_H
#define AWAIT_COLLECTOR_H

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COLLECTOR_PATIENCE 3000

/* Returns once the collector probes this process, and at once if it is not profiled. Before
 * MPI_Init that needs a launcher, or `mpiprof run` as the parent. */
static inline void await_collector(void)
{
    const char *scratch = getenv("MPIPROF_SCRATCH");
    if (scratch == NULL)
        return;
    char pattern[4096];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*/placement.%d.*", scratch, getpid());
    for (int turns = 0; turns < COLLECTOR_PATIENCE && glob(pattern, 0, NULL, &files) != 0; turns++)
        usleep(10000);
    globfree(&files);
}

#endif
