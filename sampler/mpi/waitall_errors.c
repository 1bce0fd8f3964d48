#include "sampler/mpi/waitall_errors.h"

#include "generated/call_ids.h"
#include "sampler/mpi/abi.h"
#include "sampler/preload/binding.h"
#include "sampler/preload/thread.h"

static int raise_errors(word count, word requests, const char *call_name, word caller)
{
    mpi_function raise = binding_next("ompi_errhandler_request_invoke", caller);
    return raise != NULL ? (int)FORWARD(raise, count, requests, (word)call_name) : 0;
}

COLD word waitall_raise_errors(word count, word requests)
{
    int error = raise_errors(count, requests, "MPI_Waitall", (word)abi.query.Comm_rank);
    return error != 0 ? (word)abi.error_in_status : 0;
}

/* Failed requests are still there, so Open MPI itself can be asked again, the program's way. */
static bool would_be_overlooked(const struct thread *thread, int count, word requests)
{
    if (thread == NULL || lane_open_call(thread->lane->open) != CALL_Waitall ||
        thread->waitall.requests != requests || requests == 0 || abi.kind != ABI_OPEN_MPI)
        return false;
    for (int i = 0; i < count; i++) {
        if (status_error(thread->waitall.statuses + (size_t)i * abi.status_size) ==
            abi.error_pending)
            return false;
    }
    mpi_function wait_all =
        binding_next("ompi_request_default_wait_all", (word)abi.query.Comm_rank);
    return wait_all != NULL && (int)FORWARD(wait_all, (word)count, requests, 0) == 0;
}

int ompi_errhandler_request_invoke(int count, word requests, const char *call_name)
{
    struct thread *thread = local.recorder;
    if (strcmp(call_name, "MPI_Waitall") != 0 || !would_be_overlooked(thread, count, requests))
        return raise_errors((word)count, requests, call_name, (word)__builtin_return_address(0));
    thread->waitall.is_overlooked = true;
    return abi.error_in_status;
}
