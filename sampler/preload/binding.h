/* Finds the definitions that the sampler's exported names stand in front of. */
#ifndef MPIPROF_BINDING_H
#define MPIPROF_BINDING_H

#include "sampler/preload/basics.h"

/* The next definition of `name` after ours, or NULL. If MPI is not in the global scope, as under
 * mpi4py, it is sought among the dependencies of the code at `caller`, then in a real MPI, then
 * in all modules. */
mpi_function binding_next(const char *name, word caller);

/* From now on the MPI library at that address comes before the caller's dependencies. */
void binding_prefer(word library);

/* Takes the definition that starts MPI. If it is a real MPI's, outside the global scope, that one
 * is preferred from now on, also to a stub that becomes global. */
void binding_note_start(mpi_function start);

/* Whether binding_next() would take a definition from the global scope. */
bool binding_is_global(const char *name);

/* Whether a shared MPI library is loaded. */
bool binding_finds_mpi(void);

#endif
