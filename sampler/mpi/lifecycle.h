/* The start and the end of MPI. A rank's run lasts from its first MPI_Init or MPI_Session_init to
 * the MPI_Finalize or MPI_Session_finalize that leaves none of them open. */
#ifndef MPIPROF_LIFECYCLE_H
#define MPIPROF_LIFECYCLE_H

#include "sampler/preload/thread.h"

/* For the calls of FAMILY_STARTUP, as in bookkeeping.h. */
void lifecycle_before(struct thread *thread, uint32_t id, const word *arguments);
void lifecycle_after(struct thread *thread, uint32_t id, const word *arguments, word function);

#endif
