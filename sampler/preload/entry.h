/* The way into the sampler. Each exported MPI_ and PMPI_ name counts the call, marks the lane as
 * inside it, and calls its route's target: the real function in a watched rank, a decoder in a
 * sampled one. The common case is inlined in exports.c; all else is entry_slowly(). */
#ifndef MPIPROF_ENTRY_H
#define MPIPROF_ENTRY_H

#include "generated/call_ids.h"
#include "sampler/preload/thread.h"

/* Each name goes on to the next definition of that same name, so other PMPI tools keep working. */
enum via {
    VIA_MPI,
    VIA_PMPI,
};

/* `target` is NULL until first use. An entry point reads it twice, so it must not become NULL again
 * once MPI runs. */
struct route {
    mpi_function target, next;
};

extern INTERNAL struct route routes[CALL_COUNT][2];

/* Calls from these addresses take the slow way: those in a language binding or, while every call
 * needs more than the inlined code does, all. Empty before MPI starts, when no route is set. */
extern INTERNAL struct address_range diverted_callers;

#define MOST_ARGUMENTS 13
#define OPEN_VIA_SHIFT 16
#define OPEN_HAS_FAILED (1ULL << 17) /* see error_handlers.h */

/* No ABI gives this code a meaning other than failure. */
#define ERROR_OF_ANY_ABI 16

/* `record` is the exported function's frame record. With it a nested call can be told from one
 * that follows a longjmp or an exception out of MPI. */
static inline void entry_mark(struct lane_row *lane, const word *record, uint32_t id, enum via via,
                              int32_t peer, word site)
{
    POKE(lane->site, site);
    lane->frame = (word)record;
    POKE(lane->open, (uint64_t)(uint32_t)peer << 32 | via << OPEN_VIA_SHIFT | id);
}

/* Also counts the call. */
static inline void entry_open(struct lane_row *lane, const word *record, uint32_t id, enum via via,
                              int32_t peer, word site)
{
    entry_mark(lane, record, id, via, peer, site);
    lane->counts[id]++;
}

static inline void entry_close(struct lane_row *lane)
{
    POKE(lane->open, 0);
}

/* An enum via. A narrower type would have the compiler load a part of what was just stored. */
static inline word entry_open_via(uint64_t open)
{
    return open >> OPEN_VIA_SHIFT & 1;
}

/* For a decoder: the function that the open call goes on to. */
static inline mpi_function entry_next(const struct thread *thread, uint32_t id)
{
    return routes[id][entry_open_via(thread->lane->open)].next;
}

/* `which` is 2 x id + via. */
word entry_slowly(uint32_t which, const word arguments[MOST_ARGUMENTS], const word *record,
                  word caller_sp);

/* Decides anew which calls are diverted, after a pause began or ended. */
void entry_update(void);

/* Also forgets the routes' targets and looks for bindings again, after MPI started. */
void entry_reroute(void);

/* Ends process.is_plain. Other threads may be in calls, or on their way in. */
void entry_stop_being_plain(void);

/* Diverts every call. Safe in a fork handler. */
void entry_divert(void);

#endif
