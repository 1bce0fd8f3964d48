/* The exported MPI_ and PMPI_ functions: all that a watched rank runs, in the common case. */
#include "policies/preload.h"
#include "sampler/mpi/comms.h"
#include "sampler/mpi/untimed_polls.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/references.h"
#include "sampler/preload/unwind.h"

/* Keeps GCC from using these on the rare ways, for which it would save them on every call. */
#if defined(__x86_64__) && !defined(__clang__)
register word spared_12 __asm__("r12"), spared_13 __asm__("r13"), spared_14 __asm__("r14"),
    spared_15 __asm__("r15");
#endif

/* Only what is known without a call, which would make every entry save its arguments first. */
static inline int32_t peer_in_world(word peer, word comm)
{
    if ((int)peer < 0)
        return abi_special_peer((int)peer);
    if (LIKELY(handle_of(comm) == abi.comm_world))
        return (int)peer;
    const struct comm_view *view = comm_last_view(local.own, comm);
    return view != NULL ? comm_known_world_rank(view->comm, (int)peer) : PEER_NOT_ASKED;
}

static inline bool is_diverted(word site)
{
    return site - diverted_callers.start < diverted_callers.size;
}

/* The program's own return address, or 0 if the call must go the slow way. */
static inline word site_above(const word *record, word sp)
{
    word site = address_without_signature(record[1]);
    if (LIKELY(!is_diverted(site)))
        return site;
    local.binding_return = site;
    while (unwind_shortcut(&site, &sp)) {
        if (!is_diverted(site))
            return site;
    }
    return 0;
}

/* Not zeroed beyond the call's own: an initialiser would cost more than the rest of the way. */
#define GO_SLOWLY(id, via, ...)                                                                    \
    const word given[] = {__VA_ARGS__};                                                            \
    word arguments[MOST_ARGUMENTS];                                                                \
    __builtin_memcpy(arguments, given, sizeof given);                                              \
    return entry_slowly(2 * (id) + (via), arguments, __builtin_frame_address(0), CALLER_SP())

#define PASS_TO_TARGET(route, ...) FORWARD((route)->target, __VA_ARGS__)

#define SLOW_ENTRY(name, id, via, pass, peer, parameters, ...)                                     \
    EXPORTED word name parameters                                                                  \
    {                                                                                              \
        GO_SLOWLY(id, via, __VA_ARGS__);                                                           \
    }

#define ENTRY(name, id, via, pass, peer, parameters, ...)                                          \
    EXPORTED INLINING word name parameters                                                         \
    {                                                                                              \
        struct lane_row *lane = local.ready_lane;                                                  \
        const word *record = __builtin_frame_address(0);                                           \
        word site;                                                                                 \
        int32_t open_peer;                                                                         \
        if (UNLIKELY(lane->open != 0 || routes[id][via].target == NULL ||                          \
                     (open_peer = (peer)) == PEER_NOT_ASKED ||                                     \
                     (site = site_above(record, CALLER_SP())) == 0)) {                             \
            GO_SLOWLY(id, via, __VA_ARGS__);                                                       \
        }                                                                                          \
        entry_open(lane, record, id, via, open_peer, site);                                        \
        word result = pass(&routes[id][via], __VA_ARGS__);                                         \
        entry_close(lane);                                                                         \
        return result;                                                                             \
    }

#define HIDE_FROM_DLSYM(name) __asm__(".symver newer_" #name ", " #name "@MPIPROF_NEWER_CALLS");

#include "generated/call_entries.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EXPORTED void __gmon_start__(void);
EXPORTED const char *__asan_default_options(void);

/* gprof's hook. Each module calls it once the loader has bound its references, and before its
 * constructors. Standing in front of dlopen() instead would change where that looks for files. */
void __gmon_start__(void)
{
    references_mend();
}

/* For where a script has replaced the ASAN_OPTIONS that came with the preload. */
const char *__asan_default_options(void)
{
    return PRELOAD_ASAN_OPTION;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
