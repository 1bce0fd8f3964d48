/* A sampled lane's rows: sites, pairs, message sizes and communicator use. Each look-up succeeds:
 * what does not fit goes to the lane's "other" row, and a flag says so. */
#ifndef MPIPROF_TABLES_H
#define MPIPROF_TABLES_H

#include "sampler/preload/thread.h"

struct site *site_add(struct thread *thread, uint32_t call, word address, uint64_t context);
uint64_t *sizes_add(struct thread *thread, uint32_t call);
struct pair_row *pair_add(struct thread *thread, int32_t peer);
struct comm_use_row *comm_use_for(struct thread *thread, row_ref comm);

static inline struct site *site_for(struct thread *thread, uint32_t call, word address,
                                    uint64_t context)
{
    struct site *site = (struct site *)index_get(&thread->index, index_key(call, address, context));
    return LIKELY(site != NULL) ? site : site_add(thread, call, address, context);
}

/* Guessing the last one lets the processor go on without waiting for a hash. */
static inline struct site *site_of_open_call(struct thread *thread, uint32_t call)
{
    struct site *site = thread->last_sites[call];
    word address = thread->lane->site;
    if (LIKELY(site != NULL && site->address == address && site->context == thread->context))
        return site;
    return thread->last_sites[call] = site_for(thread, call, address, thread->context);
}

static inline struct pair_row *pair_for(struct thread *thread, int32_t peer)
{
    struct pair_row *pair =
        (struct pair_row *)index_get(&thread->index, index_key(INDEX_PAIR, (uint32_t)peer, 0));
    return LIKELY(pair != NULL) ? pair : pair_add(thread, peer);
}

static inline struct pair_row *site_pair(struct site *site, int32_t peer)
{
    if (UNLIKELY(site->last_pair == NULL || site->last_pair->peer != peer))
        site->last_pair = pair_for(site->owner, peer);
    return site->last_pair;
}

static inline void site_count_size(struct site *site, uint64_t bytes)
{
    if (UNLIKELY(site->sizes == NULL))
        site->sizes = sizes_add(site->owner, site->call);
    unsigned bin = bytes == 0 ? 0 : 64 - (unsigned)__builtin_clzll(bytes);
    site->sizes[bin < SIZE_BINS ? bin : SIZE_BINS - 1]++;
}

static inline void site_count_time(struct site *site, uint64_t ticks)
{
    struct site_figures *figures = site->figures;
    figures->count++;
    figures->ticks += ticks;
    if (UNLIKELY(ticks > figures->max_ticks))
        figures->max_ticks = ticks;
}

#endif
