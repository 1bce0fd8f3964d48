#include "sampler/mpi/requests.h"

#include <sys/mman.h>

#include "sampler/preload/arena.h"

#define LEVELS 5
#define SUPERSEDED (1ULL << 63)
#define BEING_FILLED UINTPTR_MAX

struct request_table request_table;

static struct request_bucket *levels[LEVELS]; /* from the second on */

static unsigned bits_of(int level)
{
    return REQUEST_FIRST_LEVEL_BITS + 3 * (unsigned)level;
}

/* NULL if the level has not been made. */
static inline struct request_bucket *bucket_of(word handle, int level)
{
    struct request_bucket *buckets = level == 0 ? request_table.first_level : LOAD(levels[level]);
    return buckets == NULL ? NULL : &buckets[request_place(handle, bits_of(level))];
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

static inline uint64_t tick(void)
{
    if (process.concurrent)
        return __atomic_add_fetch(&request_table.clock, 1, __ATOMIC_ACQ_REL);
    return ++request_table.clock;
}

static inline bool claim(word *key)
{
    word empty = 0;
    return PEEK(*key) == 0 &&
           (!process.concurrent || __atomic_compare_exchange_n(key, &empty, BEING_FILLED, false,
                                                               __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
}

/* Gives the newest entry of `handle` whose span holds `moment`, and the `life` that it had. */
static inline struct request *find(word handle, uint64_t moment, uint64_t *found_life)
{
    struct request *found = NULL;
    uint64_t newest = 0;
    struct request_bucket *bucket;
    for (int level = 0; level < LEVELS && (bucket = bucket_of(handle, level)) != NULL; level++) {
        for (int way = 0; way < REQUEST_WAYS; way++) {
            if (LOAD(bucket->keys[way]) != handle)
                continue;
            struct request *entry = &bucket->entries[way];
            uint64_t life = LOAD(entry->life), born = LOAD(entry->born);
            bool holds = life >= SUPERSEDED ? moment < life - SUPERSEDED : life == born;
            /* The key again: the slot may have passed to another handle meanwhile. */
            if (holds && born <= moment && born > newest && LOAD(bucket->keys[way]) == handle) {
                found = entry;
                newest = born;
                *found_life = life;
            }
        }
        if (LIKELY(PEEK(bucket->has_overflowed) == 0))
            break;
    }
    return found;
}

INLINING struct request *request_find_anywhere(word handle, uint64_t moment)
{
    uint64_t life = 0;
    return handle == 0 ? NULL : find(handle, moment, &life);
}

void request_drop(struct request *request)
{
    if (request->is_active && !request->is_cancelled && request->kind < REQUEST_MESSAGE)
        arena_flag(RANK_REQUESTS_FULL);
    request_remove(request);
}

INLINING void request_supersede(word handle)
{
    uint64_t life = 0;
    struct request *stale = handle == 0 ? NULL : find(handle, SUPERSEDED - 1, &life);
    if (stale == NULL)
        return;
    if (process.concurrent)
        __atomic_compare_exchange_n(&stale->life, &life, SUPERSEDED + tick(), false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    else
        request_drop(stale);
}

struct request *request_move(struct request *request, word handle)
{
    request_supersede(handle);
    struct request *moved = request_add(handle);
    if (moved != NULL) {
        size_t from = offsetof(struct request, site);
        word *key = moved->key;
        memcpy((char *)moved + from, (const char *)request + from, sizeof *moved - from);
        moved->key = key;
        request->wildcard_comm = NULL;
    }
    request_remove(request);
    return moved;
}

struct request *request_add_anywhere(word handle)
{
    for (int level = 0; level < LEVELS && handle != 0; level++) {
        if (UNLIKELY(bucket_of(handle, level) == NULL))
            make_level(level);
        struct request_bucket *bucket = bucket_of(handle, level);
        if (bucket == NULL)
            break;
        for (int way = 0; way < REQUEST_WAYS; way++) {
            if (!claim(&bucket->keys[way]))
                continue;
            struct request *entry = &bucket->entries[way];
            uint64_t now = tick();
            entry->key = &bucket->keys[way];
            STORE(entry->born, now);
            STORE(entry->life, now);
            STORE(bucket->keys[way], handle);
            if (!process.concurrent || !requests_exist())
                POKE(request_table.live, PEEK(request_table.live) + 1);
            return entry;
        }
        POKE(bucket->has_overflowed, 1);
    }
    arena_flag(RANK_REQUESTS_FULL);
    return NULL;
}
