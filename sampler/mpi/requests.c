#include "sampler/mpi/requests.h"

#include <sys/mman.h>

#include "sampler/preload/arena.h"

#define LEVELS 5

struct request_table request_table;

static struct request_bucket *levels[LEVELS]; /* from the second on */

static unsigned bits_of(int level)
{
    return REQUEST_FIRST_LEVEL_BITS + 3 * (unsigned)level;
}

/* NULL if the level has not been made. */
static inline struct request_bucket *bucket_of(word handle, int level)
{
    struct request_bucket *buckets = LOAD(levels[level]);
    return buckets == NULL ? NULL : &buckets[hash_place(handle, bits_of(level))];
}

static COLD void make_level(int level)
{
    size_t bytes = sizeof(struct request_bucket) << bits_of(level);
    struct request_bucket *none = NULL,
                          *made = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (made != MAP_FAILED && !__atomic_compare_exchange_n(&levels[level], &none, made, false,
                                                           __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        munmap(made, bytes);
}

struct request *request_add_deeper(word handle)
{
    for (int level = 1; level < LEVELS && handle != 0; level++) {
        if (UNLIKELY(bucket_of(handle, level) == NULL))
            make_level(level);
        struct request_bucket *bucket = bucket_of(handle, level);
        if (bucket == NULL)
            break;
        struct request *entry = request_add_to(bucket, handle);
        if (entry != NULL)
            return entry;
    }
    arena_flag(RANK_BYTES_MISSING);
    return NULL;
}

struct request *request_find_deeper(word handle, uint64_t moment)
{
    struct request_bucket *bucket;
    for (int level = 1; level < LEVELS && (bucket = bucket_of(handle, level)) != NULL; level++) {
        struct request *entry = request_find_in(bucket, handle, moment);
        if (entry != NULL || PEEK(bucket->has_overflowed) == 0)
            return entry;
    }
    return NULL;
}

void request_abandon(struct request *request)
{
    if (request->is_active && !request->is_cancelled && request->kind < REQUEST_MESSAGE)
        arena_flag(RANK_BYTES_MISSING);
    request->is_active = false;
}

void request_drop(struct request *request)
{
    request_abandon(request);
    request_remove(request);
}

void request_supersede(struct request *stale, word handle)
{
    if (!process.concurrent) {
        request_drop(stale);
        return;
    }
    /* Its thread may be removing it. Only this one can add `handle`, so an entry that still has
     * that key is still the same. */
    uint64_t born = LOAD(stale->born);
    if (LOAD(*PEEK(stale->key)) == handle)
        __atomic_compare_exchange_n(&stale->life, &born, REQUEST_SUPERSEDED + requests_tick(),
                                    false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

struct request *request_move(struct request *request, word handle)
{
    request_note_reuse(handle);
    struct request *moved = request_add(handle);
    if (moved != NULL) {
        size_t from = offsetof(struct request, site);
        memcpy((char *)moved + from, (const char *)request + from, sizeof *moved - from);
        request->wildcard_comm = NULL;
    }
    request_remove(request);
    return moved;
}
