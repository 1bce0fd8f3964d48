/* Finds the definitions that the sampler's exported names stand in front of. */
#ifndef MPIPROF_BINDING_H
#define MPIPROF_BINDING_H

#include "sampler/preload/basics.h"

/* The next definition of `name` after ours, or NULL. If MPI is not in the global scope, as under
 * mpi4py, it is sought among the dependencies of the code at `caller`, then in a real MPI, then
 * in all modules. */
mpi_function binding_next(const char *name, word caller);

/* From now on the library at that address comes before the caller's dependencies, and before an MPI
 * that becomes global. Does nothing if it is a stub, or if an MPI is global already. */
void binding_prefer(word library);

/* Whether the global scope has a definition after ours. */
bool binding_is_global(const char *name);

/* Whether a shared MPI library is loaded. */
bool binding_finds_mpi(void);

#endif
