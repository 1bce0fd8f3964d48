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

/* Guessing the last one lets the processor go on without waiting for a hash. NULL if wrong. */
static inline struct site *site_if_same_as_last(const struct thread *thread, uint32_t call)
{
    struct site *site = thread->last_sites[call];
    return LIKELY(site != NULL) && LIKELY(site->address == thread->lane->site) &&
                   LIKELY(site->context == thread->context)
               ? site
               : NULL;
}

static inline struct site *site_of_open_call(struct thread *thread, uint32_t call)
{
    struct site *site = site_if_same_as_last(thread, call);
    if (LIKELY(site != NULL))
        return site;
    return thread->last_sites[call] = site_for(thread, call, thread->lane->site, thread->context);
}

static inline struct pair_row *pair_for(struct thread *thread, int32_t peer)
{
    struct pair_row *pair =
        (struct pair_row *)index_get(&thread->index, index_key(INDEX_PAIR, (uint32_t)peer, 0));
    return LIKELY(pair != NULL) ? pair : pair_add(thread, peer);
}

/* `last` is one of the site's guesses. */
static inline struct pair_row *site_pair(struct site *site, struct pair_row **last, int32_t peer)
{
    if (UNLIKELY((*last)->peer != peer))
        *last = pair_for(site->owner, peer);
    return *last;
}

static inline unsigned size_bin(uint64_t bytes)
{
    unsigned bin = bytes == 0 ? 0 : 64 - (unsigned)__builtin_clzll(bytes);
    return bin < SIZE_BINS ? bin : SIZE_BINS - 1;
}

/* The last bin is guessed too: later loads would wait for the address of a computed one. */
static inline void site_count_size(struct site *site, uint64_t bytes)
{
    if (UNLIKELY(bytes - site->last_bin.smallest >= site->last_bin.width)) {
        if (UNLIKELY(site->sizes == NULL))
            site->sizes = sizes_add(site->owner, site->call);
        unsigned bin = size_bin(bytes);
        uint64_t smallest = (1ULL << bin) / 2;
        site->last_bin = (struct size_guess){&site->sizes[bin], smallest, smallest + (bin == 0)};
    }
    ++*site->last_bin.count;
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
