/* The requests whose bytes are not known, or not counted, until later: receives, reads, persistent
 * requests and claimed messages. Any thread may finish what another began, without a lock.
 *
 * MPI frees a handle inside the call that completes it, so another thread can be given the same
 * handle before the first has removed its entry. Each entry therefore has a span of a shared
 * counter's values in which it is the handle's meaning, and a completion looks for the entry that
 * held when its own call began. */
#ifndef MPIPROF_REQUESTS_H
#define MPIPROF_REQUESTS_H

#include "sampler/mpi/comms.h"
#include "sampler/preload/process.h"

enum request_kind {
    REQUEST_RECEIVE,
    REQUEST_RECEIVE_OF_KNOWN_SIZE, /* partitioned: the status need not tell */
    REQUEST_EXCHANGE,              /* of MPI_Isendrecv, whose status some MPIs leave empty */
    REQUEST_READ,
    REQUEST_MESSAGE, /* claimed by a matched probe; the key is the message's handle */
    REQUEST_SEND,    /* persistent only, as is the next */
    REQUEST_COLLECTIVE,
};

struct request {
    uint64_t born;
    uint64_t life;            /* 0: the slot is free; `born`; or SUPERSEDED + the end of its span */
    struct site *site;        /* of the call that started the transfer */
    struct comm_use_row *use; /* of the site's thread */
    struct comm *wildcard_comm; /* held, to translate the source; NULL if `peer` is known */
    uint64_t bytes_sent, bytes_received; /* for each start of a persistent request */
    word message;                        /* the handle that MPI_Imrecv was given */
    word *key;
    row_ref comm;
    int32_t peer, tag;
    uint8_t kind;
    bool is_persistent, is_active;
    bool is_cancelled; /* or asked to be */
};

/* A handle has one bucket in each level. A level is eight times the last, and is made when a
 * bucket of that one overflows. Nothing ever moves, which is what lets threads share it. */
#define REQUEST_WAYS 3
#define REQUEST_FIRST_LEVEL_BITS 9

struct request_bucket {
    word keys[REQUEST_WAYS];
    word has_overflowed;
    struct request entries[REQUEST_WAYS];
};

struct request_table {
    uint64_t clock;
    uint64_t live;     /* only "none" or "some" is reliable when threads are concurrent */
    bool may_be_stale; /* MPI may give out a handle that still has an entry */
    _Alignas(64) struct request_bucket first_level[1 << REQUEST_FIRST_LEVEL_BITS];
};

extern INTERNAL struct request_table request_table;

/* The general forms of the two functions below, which inline only what is common. */
struct request *request_add_anywhere(word handle);
struct request *request_find_anywhere(word handle, uint64_t moment);

/* Tells the table that MPI gave out `handle` anew. Needed only with `may_be_stale`. */
void request_supersede(word handle);

/* Removes an entry whose status will never be seen. The report says so if it was a receive. */
void request_drop(struct request *request);

/* Gives an entry another handle. Returns its new place, or NULL if there is no room. */
struct request *request_move(struct request *request, word handle);

/* From now on, requests may end before their entries do: threads are concurrent, or a call that
 * completes requests was nested in another or left by a jump. */
static inline void requests_distrust(void)
{
    if (!request_table.may_be_stale)
        request_table.may_be_stale = true;
}

static inline bool requests_exist(void)
{
    return PEEK(request_table.live) != 0;
}

/* Read it before the MPI call that may free the handles. */
static inline uint64_t requests_now(void)
{
    return LOAD(request_table.clock);
}

static inline size_t request_place(word handle, unsigned bits)
{
    return (handle * HASH_MULTIPLIER) >> (64 - bits);
}

/* A new entry with its fields from `site` on to be filled in, or NULL if there is no room. */
static inline struct request *request_add(word handle)
{
    struct request_bucket *bucket =
        &request_table.first_level[request_place(handle, REQUEST_FIRST_LEVEL_BITS)];
    if (UNLIKELY(process.concurrent || bucket->keys[0] != 0 || handle == 0))
        return request_add_anywhere(handle);
    struct request *entry = &bucket->entries[0];
    entry->key = &bucket->keys[0];
    entry->born = entry->life = ++request_table.clock;
    bucket->keys[0] = handle;
    request_table.live++;
    return entry;
}

/* The entry that `handle` had at `moment`, or NULL. */
static inline struct request *request_find(word handle, uint64_t moment)
{
    struct request_bucket *bucket =
        &request_table.first_level[request_place(handle, REQUEST_FIRST_LEVEL_BITS)];
    if (UNLIKELY(process.concurrent ||
                 (bucket->keys[1] | bucket->keys[2] | bucket->has_overflowed) != 0))
        return request_find_anywhere(handle, moment);
    return bucket->keys[0] == handle && handle != 0 ? &bucket->entries[0] : NULL;
}

static inline void request_remove(struct request *request)
{
    if (UNLIKELY(request->wildcard_comm != NULL))
        comm_release(request->wildcard_comm);
    word *key = request->key;
    STORE(request->life, 0);
    STORE(*key, 0);
    if (!process.concurrent)
        request_table.live--;
}

#endif
