/* From 5.0, MPICH returns MPI_SUCCESS from a failed call once the program's own error handler has
 * returned. Its arguments may be anything, so the sampler must know better than to read them. There
 * it stands in for each handler, and marks the open call. */
#ifndef MPIPROF_ERROR_HANDLERS_H
#define MPIPROF_ERROR_HANDLERS_H

#include "sampler/preload/entry.h"

/* Whether the call makes an error handler of the function in its first argument. */
static inline bool error_handler_is_made_by(uint32_t id)
{
    return id >= CALL_Errhandler_create && id <= CALL_Session_create_errhandler_x;
}

/* Whether the call does nothing but run an error handler. */
static inline bool error_handler_is_run_by(uint32_t id)
{
    return id >= CALL_Comm_call_errhandler && id <= CALL_Session_call_errhandler;
}

/* The function that MPI's `maker`, the call `id`, is to be given in place of the program's. */
word error_handler_stand_in(uint32_t id, mpi_function maker, word function);

/* Whether any call can be marked. */
bool error_handlers_have_stand_ins(void);

/* The error code with which a handler ran during the open call, or 0. */
static inline int handled_error(const struct thread *thread)
{
    return UNLIKELY(thread->lane->open & OPEN_HAS_FAILED) ? thread->handled_error : 0;
}

/* Sets that code, if a call is open. Returns the earlier one. */
int handled_error_replace(struct thread *thread, int code);

#endif
