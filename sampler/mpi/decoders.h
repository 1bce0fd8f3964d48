/* A sampled rank's layer around each MPI call, generated from calls.table. */
#ifndef MPIPROF_DECODERS_H
#define MPIPROF_DECODERS_H

#include "sampler/preload/basics.h"

/* It takes the call's arguments (one, if it has none), the thread, and the function to call. */
mpi_function decoder_for(uint32_t id);

#endif
