#include "sampler/mpi/bookkeeping.h"

#include "generated/call_ids.h"
#include "sampler/mpi/comms.h"
#include "sampler/mpi/datatypes.h"
#include "sampler/mpi/lifecycle.h"
#include "sampler/preload/process.h"

void bookkeeping_before(struct thread *thread, uint32_t id, const word *arguments, bool nested)
{
    if (call_info(id)->family == FAMILY_STARTUP && !nested)
        lifecycle_before(thread, id, arguments);
    if (abi.kind == ABI_UNKNOWN || arguments[0] == 0)
        return;
    if (id == CALL_Type_free && process.sampled)
        datatypes_forget(handle_at(arguments[0], 0));
    else if (id == CALL_Comm_free || id == CALL_Comm_disconnect || id == CALL_Win_free)
        comms_forget(handle_at(arguments[0], 0));
}

void bookkeeping_after(struct thread *thread, uint32_t id, const struct call_shape *shape,
                       const word *arguments, word function)
{
    enum call_family family = call_info(id)->family;
    if (family == FAMILY_STARTUP)
        lifecycle_after(thread, id, arguments, function);
    if (abi.kind == ABI_UNKNOWN)
        return;
    word comm = shape->comm >= 0 ? handle_of(arguments[shape->comm]) : 0;
    if (id == CALL_Comm_set_name)
        comms_rename(comm, (const char *)arguments[1]);
    if (shape->made < 0)
        return;
    word made = handle_at(arguments[shape->made], 0);
    bool copies = id == CALL_Comm_dup || id == CALL_Comm_dup_with_info || id == CALL_Comm_idup ||
                  id == CALL_Comm_idup_with_info;
    /* Each side names a communicator of its own. */
    bool joins = id == CALL_Intercomm_create || id == CALL_Comm_accept || id == CALL_Comm_connect;
    if (family == FAMILY_ONE_SIDED)
        comms_add_window(made, comm);
    else
        comms_add(made, (struct comm_origin){id, joins ? 0 : comm, copies});
}
