/* A sampled rank's layer around each MPI call, generated from calls.table. */
#ifndef MPIPROF_DECODERS_H
#define MPIPROF_DECODERS_H

#include "sampler/preload/basics.h"

/* It takes the call's own arguments, and expects the lane of local.recorder to be open. */
mpi_function decoder_for(uint32_t id);

/* For a call of FAMILY_COMPLETION that a callback makes inside another call. It is part of that
 * one, but the requests that it ends are still followed. Calls `next`, and returns its result. */
word decoder_follow(uint32_t id, mpi_function next, const word *arguments);

#endif
