/* The exported MPI_ and PMPI_ functions: all that a watched rank runs, in the common case. */
#include "sampler/mpi/abi.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/unwind.h"

#define EXPORTED __attribute__((visibility("default")))

#define NEEDS_TRANSLATION INT32_MIN

static inline int32_t peer_in_world(word peer, word comm)
{
    if (UNLIKELY(handle_of(comm) != abi.comm_world))
        return NEEDS_TRANSLATION;
    return LIKELY((int)peer >= 0) ? (int)peer : abi_special_peer((int)peer);
}

/* Not zeroed beyond the call's own: an initialiser would cost more than the rest of the way. */
#define GO_SLOWLY(id, via, ...)                                                                    \
    const word given[] = {__VA_ARGS__};                                                            \
    word arguments[MOST_ARGUMENTS];                                                                \
    __builtin_memcpy(arguments, given, sizeof given);                                              \
    return entry_slowly(2 * (id) + (via), arguments, __builtin_frame_address(0), CALLER_SP())

#define SLOW_ENTRY(name, id, via, peer, parameters, ...)                                           \
    EXPORTED word name parameters                                                                  \
    {                                                                                              \
        GO_SLOWLY(id, via, __VA_ARGS__);                                                           \
    }

#define ENTRY(name, id, via, peer, parameters, ...)                                                \
    EXPORTED word name parameters                                                                  \
    {                                                                                              \
        struct thread *caller = thread_with_lane;                                                  \
        const word *record = __builtin_frame_address(0);                                           \
        mpi_function target = LOAD(routes[id][via].target);                                        \
        word site = address_without_signature(record[1]);                                          \
        int32_t open_peer = peer;                                                                  \
        if (UNLIKELY(caller == NULL || caller->guard != NULL || target == NULL ||                  \
                     site - PEEK(diverted_callers.start) < PEEK(diverted_callers.size) ||          \
                     open_peer == NEEDS_TRANSLATION)) {                                            \
            GO_SLOWLY(id, via, __VA_ARGS__);                                                       \
        }                                                                                          \
        entry_open(caller, record, id, open_peer, site);                                           \
        word result = FORWARD(target, __VA_ARGS__, (word)caller, (word)routes[id][via].next);      \
        entry_close(caller);                                                                       \
        return result;                                                                             \
    }

#define HIDE_FROM_DLSYM(name) __asm__(".symver newer_" #name ", " #name "@MPIPROF_NEWER_CALLS");

#include "generated/call_entries.h"
