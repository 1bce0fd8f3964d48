/* Open MPI's MPI_Waitall raises other errors when it fills statuses than when they are ignored. A
 * sampled rank passes statuses of its own, and the program must not notice.
 *
 * - Up to 5.0.9 it hides a persistent request's error if it fills statuses.
 * - From 5.0.10 it overlooks a failed request if it does not. A program that ran would be ended. */
#ifndef MPIPROF_WAITALL_ERRORS_H
#define MPIPROF_WAITALL_ERRORS_H

#include "sampler/mpi/call.h"

/* The inline functions here may be given any Wait or Test, and leave all but MPI_Waitall alone. */
static inline void waitall_forget_disguise(const struct call *call)
{
    if (call->id == CALL_Waitall)
        call->thread->waitall.requests = 0;
}

/* The call gets the sampler's `statuses`, where the program ignores them. */
static inline void waitall_note_disguise(const struct call *call, word requests, word statuses)
{
    if (call->id == CALL_Waitall)
        call->thread->waitall = (struct waitall_in_disguise){requests, statuses, false};
}

/* For the first: whether the persistent request with `status` failed in a call that succeeded. */
static inline bool waitall_hides_error(const struct call *call, word status)
{
    return call->id == CALL_Waitall && abi.kind == ABI_OPEN_MPI &&
           UNLIKELY(status_error(status) != 0);
}

static inline void waitall_note_hidden_error(struct call *call)
{
    call->hides_error = true;
}

/* Raises the errors of `requests`. Returns what MPI_Waitall would have. */
word waitall_raise_errors(word count, word requests);

/* What the program is to get in place of `result`, once a hidden error has been raised. */
static inline word waitall_result(const struct call *call, word count, word requests, word result)
{
    return UNLIKELY(call->hides_error) ? waitall_raise_errors(count, requests) : result;
}

/* For the second: Open MPI's function that calls the error handlers, which we stand in front of.
 * It calls none for an error that would have been overlooked. */
EXPORTED int ompi_errhandler_request_invoke(int count, word requests, const char *call_name);

/* Whether a call in disguise failed with such an error. */
static inline bool waitall_would_have_succeeded(const struct call *call)
{
    return call->id == CALL_Waitall && call->thread->waitall.is_overlooked;
}

#endif
