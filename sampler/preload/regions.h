/* MPI_Pcontrol: pauses, and the named regions of mpiprof.h. */
#ifndef MPIPROF_REGIONS_H
#define MPIPROF_REGIONS_H

#include "sampler/preload/thread.h"

/* Acts on an MPI_Pcontrol call. Returns true if the call was for mpiprof alone, and so is not to
 * be passed on. `name` and `length` are read only for the levels of mpiprof.h. */
bool regions_control(struct thread *thread, int level, const char *name, int length);

void regions_close_all(struct thread *thread);

#endif
