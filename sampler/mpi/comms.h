/* Communicators: who their members are in the world, and what they are called. Watched ranks keep
 * them too, to name the peer that they wait for. Looking one up takes a lock only the first time
 * that a thread meets it. */
#ifndef MPIPROF_COMMS_H
#define MPIPROF_COMMS_H

#include "sampler/mpi/abi.h"
#include "sampler/preload/thread.h"

struct comm {
    int32_t rank, size;
    int32_t peers; /* the size of the group that peers are ranks of: the remote one, if any */
    bool is_inter, is_in_world_order;
    row_ref row;
    uint32_t collectives; /* called so far; MPI orders these among threads */
    uint32_t holds;
    word peer_group;
    uint32_t *world_ranks; /* each peer's, offset so that 0 is "not asked yet" */
    struct neighbours {
        bool known;
        struct neighbour_list {
            int32_t degree;
            int32_t absent; /* how many are MPI_PROC_NULL, as at the edge of a grid */
            int32_t *ranks; /* may be NULL if none is absent */
        } sources, destinations;
    } neighbours;
};

/* One thread's memory of a handle. */
struct comm_view {
    word handle;
    const uint32_t *live_generation; /* changes when the handle is freed */
    uint32_t generation;
    struct comm *comm;
    struct comm_use_row *use; /* NULL until a sampled call needs it */
};

/* Takes over a group of the whole world, in place of any earlier one. */
void comms_set_world_group(word group);

/* Gives back all groups, as MPI is about to end. */
void comms_forget_all(void);

struct comm_origin {
    uint32_t call;
    word parent;  /* the communicator that all members made it from, or 0 */
    bool is_copy; /* then the parent is asked: a handle from MPI_Comm_idup may not be used yet */
};

#define NO_ORIGIN ((struct comm_origin){0})

void comms_add(word handle, struct comm_origin origin);

/* Lets a window's handle stand for its communicator. */
void comms_add_window(word window, word comm);

void comms_forget(word handle);
void comms_rename(word handle, const char *name);

/* Keeps a communicator's members known after the program frees it. */
void comm_hold(struct comm *comm);
void comm_release(struct comm *comm);

/* NULL for a handle that is not known. */
struct comm_view *comm_view_find(struct thread *thread, word handle);

/* For a communicator that a call has just accepted. It may be unknown: made inside another call or
 * by a call that is not intercepted, or freed by another thread meanwhile. `call_start` is 0 if
 * the call was not timed. NULL if nothing can be learnt. */
struct comm_view *comm_view_after_call(struct thread *thread, word handle, uint64_t call_start);

static inline bool comm_view_is_live(const struct comm_view *view)
{
    return PEEK(*view->live_generation) == view->generation;
}

/* NULL unless it is the one that the thread looked up last. */
static inline struct comm_view *comm_last_view(const struct thread *thread, word argument)
{
    struct comm_view *view = thread->last_view;
    return LIKELY(view != NULL) && LIKELY(view->handle == handle_of(argument)) &&
                   LIKELY(comm_view_is_live(view))
               ? view
               : NULL;
}

static inline struct comm_view *comm_view(struct thread *thread, word argument)
{
    struct comm_view *view = comm_last_view(thread, argument);
    return LIKELY(view != NULL) ? view : comm_view_find(thread, handle_of(argument));
}

#define WORLD_RANK_OFFSET 5

#define PEER_NOT_ASKED (-WORLD_RANK_OFFSET)

int32_t comm_translate(struct comm *comm, int32_t peer);

/* Like comm_world_rank(), but PEER_NOT_ASKED where that would call a function. */
static inline int32_t comm_known_world_rank(const struct comm *comm, int32_t peer)
{
    if (UNLIKELY(peer < 0))
        return abi_special_peer(peer);
    if (UNLIKELY(comm == NULL) || UNLIKELY(peer >= comm->peers))
        return PEER_UNKNOWN;
    if (LIKELY(comm->is_in_world_order))
        return peer;
    return (int32_t)(PEEK(comm->world_ranks[peer]) - WORLD_RANK_OFFSET);
}

/* A world rank or a PEER_ constant. `comm` may be NULL, and `peer` need not be valid. */
static inline int32_t comm_world_rank(struct comm *comm, int32_t peer)
{
    int32_t known = comm_known_world_rank(comm, peer);
    return LIKELY(known != PEER_NOT_ASKED) ? known : comm_translate(comm, peer);
}

/* For arguments that MPI has not checked yet, so it never passes them to MPI. */
static inline int32_t comm_peer_before_call(struct thread *thread, word comm, int32_t peer)
{
    if (handle_of(comm) == abi.comm_world)
        return peer >= 0 ? peer : abi_special_peer(peer);
    struct comm_view *view = comm_view(thread, comm);
    return comm_world_rank(view != NULL ? view->comm : NULL, peer);
}

#endif
