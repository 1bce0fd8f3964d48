#include "sampler/mpi/tables.h"

#include <stdlib.h>

#include "generated/call_ids.h"
#include "sampler/preload/arena.h"

#define MOST_SITES 4096
#define MOST_PAIRS 16384

/* Timed exactly at a new site, so that one that polls little has no estimate in it. */
#define FIRST_EXACT_POLLS 1024

static struct site site_without_row(struct thread *thread, uint32_t call)
{
    return (struct site){.figures = &thread->other->sites[call],
                         .last_sent = &thread->other->pair,
                         .last_received = &thread->other->pair,
                         .exact_polls = FIRST_EXACT_POLLS,
                         .owner = thread,
                         .call = call};
}

/* Made without malloc, since this is also where a failed allocation ends. */
static struct site *other_site(struct thread *thread, uint32_t call)
{
    struct site *site = &thread->other_sites[call];
    if (site->owner == NULL)
        *site = site_without_row(thread, call);
    return site;
}

COLD struct site *site_add(struct thread *thread, uint32_t call, word address, uint64_t context)
{
    struct site_row *row =
        address == 0 ? NULL
                     : thread_row(thread, sizeof *row, &thread->sites, MOST_SITES, RANK_SITES_FULL);
    struct site *site = row == NULL ? NULL : malloc(sizeof *site);
    if (site == NULL || !index_put(&thread->index, index_key(call, address, context), (word)site)) {
        free(site);
        if (!thread->muted)
            arena_flag(RANK_SITES_FULL);
        return other_site(thread, call);
    }
    row->address = address;
    row->call = call;
    row->module = module_row_for(address);
    row->region = (row_ref)(context >> 32);
    row->stack = (row_ref)context;
    *site = site_without_row(thread, call);
    site->address = address;
    site->context = context;
    site->figures = &row->figures;
    site->row = row_publish(row, ROW_SITE);
    return site;
}

COLD uint64_t *sizes_add(struct thread *thread, uint32_t call)
{
    struct index_key key = index_key(INDEX_SIZES, call, 0);
    struct sizes_row *row = (struct sizes_row *)index_get(&thread->index, key);
    if (row != NULL)
        return row->bins;
    uint32_t made = 0;
    if ((row = thread_row(thread, sizeof *row, &made, 1, RANK_SIZES_FULL)) == NULL)
        return thread->lost_sizes;
    row->call = call;
    row_publish(row, ROW_SIZES);
    index_put(&thread->index, key, (word)row);
    return row->bins;
}

COLD struct pair_row *pair_add(struct thread *thread, int32_t peer)
{
    struct pair_row *row =
        thread_row(thread, sizeof *row, &thread->pairs, MOST_PAIRS, RANK_PAIRS_FULL);
    if (row == NULL)
        return &thread->other->pair;
    row->peer = peer;
    row_publish(row, ROW_PAIR);
    index_put(&thread->index, index_key(INDEX_PAIR, (uint32_t)peer, 0), (word)row);
    return row;
}

struct comm_use_row *comm_use_for(struct thread *thread, row_ref comm)
{
    struct index_key key = index_key(INDEX_COMM_USE, comm, 0);
    struct comm_use_row *row = (struct comm_use_row *)index_get(&thread->index, key);
    if (row != NULL)
        return row;
    uint32_t made = 0;
    if (comm == 0 || (row = thread_row(thread, sizeof *row, &made, 1, RANK_COMMS_FULL)) == NULL)
        return &thread->other->comm;
    row->comm = comm;
    row_publish(row, ROW_COMM_USE);
    index_put(&thread->index, key, (word)row);
    return row;
}
