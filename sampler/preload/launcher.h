/* What the launcher says about this process, through its environment. */
#ifndef MPIPROF_LAUNCHER_H
#define MPIPROF_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

struct launch {
    int32_t rank, size;     /* -1 if unknown */
    uint32_t ranks_on_node; /* a guess where the launcher is silent; never 0 */
    uint32_t step_id;
    uint64_t world_key;
};

/* Read it before MPI_Init, which may change the environment. */
struct launch launcher_read(void);

/* Whether any launcher gave this process, or an ancestor, a rank. Cheap. */
bool launcher_gave_rank(void);

/* Whether the launcher shows `rank` to be the first of an executable, in an MPMD run. */
bool launcher_starts_executable_at(int32_t rank);

/* Whether a program of this name only starts others: a launcher, a shell or a wrapper. */
bool launcher_is_helper(const char *name);

#endif
