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
};

struct request_counters {
    uint64_t clock;
    uint64_t live; /* only "none" or "some" is reliable when threads are concurrent */
};

extern INTERNAL struct request_counters request_counters;

static inline bool requests_exist(void)
{
    return PEEK(request_counters.live) != 0;
}

/* Read it before the MPI call that may free the handles. */
static inline uint64_t requests_now(void)
{
    return LOAD(request_counters.clock);
}

/* A new entry with its fields from `site` on to be filled in, or NULL if there is no room. */
struct request *request_add(word handle);

/* The entry that `handle` had at `moment`, or NULL. */
struct request *request_find(word handle, uint64_t moment);

/* Tells the table that MPI gave out `handle` for a request that needs no entry. Needed only when
 * threads are concurrent. */
void request_supersede(word handle);

void request_remove(struct request *request);

#endif
