/* Open MPI's MPI_Waitall raises other errors when it fills statuses than when they are ignored. A
 * sampled rank passes statuses of its own, and the program must not notice.
 *
 * - Up to 5.0.9 it hides a persistent request's error if it fills statuses.
 * - From 5.0.10 it overlooks a failed request if it does not. A program that ran would be ended. */
#ifndef MPIPROF_WAITALL_ERRORS_H
#define MPIPROF_WAITALL_ERRORS_H

#include "sampler/preload/basics.h"

/* For the first: raises the errors of `requests`. Returns what MPI_Waitall would have. */
word waitall_raise_errors(word count, word requests);

/* For the second: Open MPI's function that calls the error handlers, which we stand in front of.
 * If they would not have been called it sets thread.waitall.is_overlooked instead. */
EXPORTED int ompi_errhandler_request_invoke(int count, word requests, const char *call_name);

#endif
