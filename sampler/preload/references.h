/* Mends the references that the loader bound to the sampler, and that would not have reached an
 * MPI:
 *
 * - A module tests a weak one to see whether it has MPI, or a newer call, as mpi4py does. It is
 *   cleared if only the sampler defines that name.
 * - A module that an interpreter loaded has a serial stub of its own. It gets to call that
 *   directly: a real MPI may be loaded beside it, and the sampler has one route for each name. */
#ifndef MPIPROF_REFERENCES_H
#define MPIPROF_REFERENCES_H

/* Does so in the modules that were loaded since the last call. Call it while no other thread can be
 * loading one. */
void references_mend(void);

#endif
