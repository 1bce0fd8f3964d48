/* Names parts of a program, so that mpiprof's report breaks time down by them.
 *
 *     mpiprof_region_begin("solve");
 *     ...
 *     mpiprof_region_end();
 *
 * There is nothing to link. Both are calls of MPI_Pcontrol, which does nothing when mpiprof is
 * absent, so use them between MPI_Init and MPI_Finalize. Regions nest, and belong to the thread
 * that began them. The first 95 bytes of a name count. */
#ifndef MPIPROF_H
#define MPIPROF_H

#define MPIPROF_LEVEL_BEGIN 1836085505
#define MPIPROF_LEVEL_END 1836085506

#ifndef MPIPROF_LEVELS_ONLY
#include <mpi.h>

static inline void mpiprof_region_begin(const char *name)
{
    MPI_Pcontrol(MPIPROF_LEVEL_BEGIN, name, -1);
}

static inline void mpiprof_region_end(void)
{
    MPI_Pcontrol(MPIPROF_LEVEL_END);
}
#endif

#endif
