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
    REQUEST_SEND,    /* persistent only, as are the next */
    REQUEST_COLLECTIVE,
    REQUEST_EMPTY, /* moves nothing */
};

#define REQUEST_SUPERSEDED (1ULL << 63)
#define REQUEST_BEING_FILLED UINTPTR_MAX /* as a key */

struct request {
    uint64_t born;
    uint64_t life; /* 0: the slot is free; `born`; or REQUEST_SUPERSEDED + the end of its span */
    word *key;
    struct site *site;          /* of the call that started the transfer */
    struct comm_use_row *use;   /* of the site's thread */
    struct comm *wildcard_comm; /* held, to translate the source; NULL if `peer` is known */
    uint64_t bytes_sent, bytes_received; /* for each start of a persistent request */
    word message;                        /* the handle that MPI_Imrecv was given */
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
    uint64_t live;               /* only "none" or "some" is reliable when threads are concurrent */
    bool may_be_stale;           /* MPI may give out a handle that still has an entry */
    _Alignas(64) uint64_t clock; /* apart, since every thread writes it */
    _Alignas(64) struct request_bucket first_level[1 << REQUEST_FIRST_LEVEL_BITS];
};

extern INTERNAL struct request_table request_table;

/* What the functions below do not inline: the levels after the first, and a handle's old entry. */
struct request *request_add_deeper(word handle);
struct request *request_find_deeper(word handle, uint64_t moment);
void request_supersede(struct request *stale, word handle);

/* Ends a transfer whose status will never be seen. The report says so if it was a receive. */
void request_abandon(struct request *request);

/* Also removes its entry. */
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

static inline uint64_t requests_tick(void)
{
    if (UNLIKELY(process.concurrent))
        return __atomic_add_fetch(&request_table.clock, 1, __ATOMIC_ACQ_REL);
    return ++request_table.clock;
}

static inline struct request_bucket *request_first_bucket(word handle)
{
    return &request_table.first_level[hash_place(handle, REQUEST_FIRST_LEVEL_BITS)];
}

static inline bool request_claim(word *key)
{
    word empty = 0;
    return LIKELY(PEEK(*key) == 0) &&
           (LIKELY(!process.concurrent) ||
            __atomic_compare_exchange_n(key, &empty, REQUEST_BEING_FILLED, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED));
}

static inline struct request *request_add_to(struct request_bucket *bucket, word handle)
{
    int way = 0;
    while (UNLIKELY(!request_claim(&bucket->keys[way]))) {
        if (++way == REQUEST_WAYS) {
            POKE(bucket->has_overflowed, 1);
            return NULL;
        }
    }
    struct request *entry = &bucket->entries[way];
    uint64_t now = requests_tick();
    POKE(entry->key, &bucket->keys[way]);
    STORE(entry->born, now);
    STORE(entry->life, now);
    STORE(bucket->keys[way], handle);
    if (LIKELY(!process.concurrent) || !requests_exist())
        POKE(request_table.live, PEEK(request_table.live) + 1);
    return entry;
}

/* A new entry with its fields from `site` on to be filled in, or NULL if there is no room. */
static inline struct request *request_add(word handle)
{
    struct request *entry =
        LIKELY(handle != 0) ? request_add_to(request_first_bucket(handle), handle) : NULL;
    return LIKELY(entry != NULL) ? entry : request_add_deeper(handle);
}

static inline bool request_spans(const struct request *entry, uint64_t moment)
{
    uint64_t life = LOAD(entry->life), born = LOAD(entry->born);
    return LIKELY(born <= moment) && (LIKELY(life == born) || (life >= REQUEST_SUPERSEDED &&
                                                               moment < life - REQUEST_SUPERSEDED));
}

static inline struct request *request_find_in(struct request_bucket *bucket, word handle,
                                              uint64_t moment)
{
#pragma GCC unroll 3
    for (int way = 0; way < REQUEST_WAYS; way++) {
        /* The key again: the slot may have passed to another handle meanwhile. */
        if (LOAD(bucket->keys[way]) == handle &&
            (LIKELY(!process.concurrent) || (request_spans(&bucket->entries[way], moment) &&
                                             LIKELY(LOAD(bucket->keys[way]) == handle))))
            return &bucket->entries[way];
    }
    return NULL;
}

/* The entry that `handle` had at `moment`, or NULL. */
static inline struct request *request_find(word handle, uint64_t moment)
{
    if (UNLIKELY(handle == 0))
        return NULL;
    struct request_bucket *bucket = request_first_bucket(handle);
    struct request *entry = request_find_in(bucket, handle, moment);
    return entry != NULL || LIKELY(PEEK(bucket->has_overflowed) == 0)
               ? entry
               : request_find_deeper(handle, moment);
}

/* Call it whenever MPI gives out `handle`, so that the spans of its entries never overlap. */
static inline void request_note_reuse(word handle)
{
    struct request *stale =
        UNLIKELY(request_table.may_be_stale) ? request_find(handle, REQUEST_SUPERSEDED - 1) : NULL;
    if (UNLIKELY(stale != NULL))
        request_supersede(stale, handle);
}

static inline void request_remove(struct request *request)
{
    if (UNLIKELY(request->wildcard_comm != NULL))
        comm_release(request->wildcard_comm);
    word *key = PEEK(request->key);
    STORE(request->life, 0);
    STORE(*key, 0);
    if (LIKELY(!process.concurrent))
        request_table.live--;
}

#endif
