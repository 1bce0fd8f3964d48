/* From 5.0, MPICH returns MPI_SUCCESS from a failed call once the program's own error handler has
 * returned. Its arguments may be anything, so the sampler must know better than to read them. There
 * it stands in for each handler, and marks the open call. */
#ifndef MPIPROF_ERROR_HANDLERS_H
#define MPIPROF_ERROR_HANDLERS_H

#include "sampler/preload/basics.h"

/* Whether the call makes an error handler of the function in its first argument. */
bool error_handler_is_made_by(uint32_t id);

/* The function that MPI is to be given in place of the program's. */
word error_handler_stand_in(word function);

#endif
