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

/* `target` gets the call's arguments, then the thread and `next`. It is NULL until first use. */
struct route {
    mpi_function target, next;
};

extern INTERNAL struct route routes[CALL_COUNT][2];

/* Calls from these addresses take the slow way: those in a language binding or, while every call
 * needs more than the inlined code does, all. Empty before MPI starts, when no route is set. */
extern INTERNAL struct address_range diverted_callers;

/* A call's arguments, with room for the two that a target gets after them. */
#define MOST_ARGUMENTS 15

static inline void entry_open(struct thread *thread, const word *record, uint32_t id, int32_t peer,
                              word site)
{
    struct lane_row *lane = thread->lane;
    thread->guard = record;
    thread->guard_return = record[1];
    POKE(lane->counts[id], lane->counts[id] + 1);
    POKE(lane->site, site);
    POKE(lane->open, (uint64_t)(uint32_t)peer << 32 | id);
}

static inline void entry_close(struct thread *thread)
{
    POKE(thread->lane->open, 0);
    thread->guard = NULL;
}

/* `record` is the exported function's frame record; `which` is 2 x id + via. */
word entry_slowly(uint32_t which, word arguments[MOST_ARGUMENTS], const word *record,
                  word caller_sp);

/* Decides anew which calls are diverted, after a pause began or ended. */
void entry_update(void);

/* Also forgets the routes' targets and looks for bindings again, after MPI started. */
void entry_reroute(void);

/* Diverts every call. Safe in a fork handler. */
void entry_divert(void);

#endif
