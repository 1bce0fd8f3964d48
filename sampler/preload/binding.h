/* Finds the definitions that the sampler's exported names stand in front of. */
#ifndef MPIPROF_BINDING_H
#define MPIPROF_BINDING_H

#include "sampler/preload/basics.h"

/* The next definition of `name` after ours, or NULL. If MPI is not in the global scope, as under
 * mpi4py, it is sought among the dependencies of the code at `caller`, then of all modules. */
mpi_function binding_next(const char *name, word caller);

/* The C library's own definition, whatever stands in front of it; or NULL. */
void *binding_in_libc(const char *name);

/* Whether a shared MPI library is in the global scope. */
bool binding_finds_mpi(void);

/* A program may test a weak reference to see whether it has MPI, or a newer call. This clears
 * those that only the sampler satisfies, in the modules loaded so far. */
void binding_clear_false_promises(void);

#endif
