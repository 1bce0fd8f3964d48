/* A sampled rank's layer around each MPI call, generated from calls.table. */
#ifndef MPIPROF_DECODERS_H
#define MPIPROF_DECODERS_H

#include "sampler/preload/basics.h"

/* It takes the call's own arguments, and expects the lane of local.recorder to be open. */
mpi_function decoder_for(uint32_t id);

#endif
