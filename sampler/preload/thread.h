/* One thread's private side of a lane. Only its thread touches it, so recording takes no lock.
 * When the thread ends, the next new thread takes it over. None is ever freed. */
#ifndef MPIPROF_THREAD_H
#define MPIPROF_THREAD_H

#include "common/rank_file.h"
#include "sampler/preload/index.h"
#include "sampler/preload/modules.h"

#define TYPE_CACHE_BITS 6

/* The private side of a site_row. Other threads may read the fields from `row` on. */
struct site {
    struct site_figures *figures;
    uint64_t *sizes; /* the call's histogram; NULL until it moves bytes */
    struct size_guess {
        uint64_t *count;
        uint64_t smallest, width;
    } last_bin;
    struct pair_row *last_sent, *last_received; /* at first the lane's "other" row */
    uint32_t exact_polls;                       /* how many more polls are all timed */
    uint32_t untimed_polls; /* ... or, if none, how many pass before the next that is */
    row_ref row;
    struct thread *owner;
    word address;
    uint64_t context;
    uint32_t call;
};

struct scratch_block {
    struct scratch_block *older;
    word memory[];
};

struct thread {
    struct lane_row *lane;
    struct index index;
    uint64_t context; /* the open region's and the current stack's rows: part of a site's key */

    struct other_row *other; /* NULL in a watched rank */
    struct comm_view *last_view;
    struct trace_ring_row *ring;
    uint64_t random;

    /* A muted thread's rows are in private memory, so what it records is lost. One stands in for
     * each thread during a pause, and for a thread that got no lane. */
    bool muted;
    struct thread *twin;

    uint64_t trace_next;  /* the ring's next position; ahead of `written` during a call */
    uint64_t trace_limit; /* where the ring was last seen to be full */
    uint32_t trace_breaks_seen;
    bool has_no_ring;
    bool in_trace_window; /* as of the last call that was timed */

    struct comm_view *views;
    uint32_t views_made;
    int handled_error; /* see error_handlers.h */
    struct address_range stack;
    void *trails;
    uint32_t sites, pairs, stacks, regions, datatypes; /* rows made */
    uint32_t regions_unrecorded;                       /* open regions that got no row */
    uint64_t paused_at_region_switch;
    struct scratch_buffer {
        struct scratch_block *block;
        size_t size;
    } scratch;
    struct waitall_in_disguise {
        word requests; /* of the last MPI_Waitall, if that got the sampler's statuses; else 0 */
        word statuses;
        bool is_overlooked;
    } waitall; /* see waitall_errors.h */
    struct thread *next_idle;

    struct cached_type {
        _Alignas(16) word handle;
        uint64_t size;
        uint32_t epoch;
        row_ref row;
    } types[1 << TYPE_CACHE_BITS];

    struct site *last_sites[CALL_ID_LIMIT];
    uint64_t lost_sizes[SIZE_BINS];
    struct site other_sites[CALL_ID_LIMIT]; /* stand for those of `other` */
};

struct thread_locals {
    /* The lane, once MPI has started and the thread has all the rows that its tier needs. Until
     * then, one that is always inside a call, so that entry points need only one test. */
    struct lane_row *ready_lane;
    struct thread *own;
    struct thread *recorder; /* `own`, or its twin during a call in a pause */
    word binding_return;     /* where the open call returns to, if that is not lane->site */
};

extern INTERNAL THREAD_LOCAL struct thread_locals local;

/* This thread's, made on first use; muted if there is no lane for it. NULL without memory. */
struct thread *thread_current(void);

/* The stand-in for `thread` during a pause, or NULL without memory. */
struct thread *thread_muted_twin(struct thread *thread);

/* Gives a thread the rows of a sampled rank. Returns false if there is no room. */
bool thread_prepare_sampling(struct thread *thread);

/* A new row that counts towards `*made`. Past `most`, or without room, sets `flag` and returns
 * NULL. A muted thread never gets one. */
void *thread_row(struct thread *thread, size_t size, uint32_t *made, uint32_t most,
                 enum rank_flag flag);

/* Memory that lasts until this thread asks again, or NULL. */
void *thread_scratch(struct thread *thread, size_t size);

#endif
