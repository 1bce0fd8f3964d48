#include "sampler/mpi/requests.h"

#include <sys/mman.h>

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

/* A handle has one bucket in each level. A level is eight times the last, and is made when a
 * bucket of that one overflows. Nothing ever moves, which is what lets threads share it. */
#define WAYS 3
#define LEVELS 5
#define FIRST_LEVEL_BITS 8
#define SUPERSEDED (1ULL << 63)
#define BEING_FILLED UINTPTR_MAX

struct bucket {
    word keys[WAYS];
    word has_overflowed;
};

struct request_counters request_counters;

/* Each level's entries follow its buckets. */
static struct bucket *levels[LEVELS];

static inline unsigned bits_of(int level)
{
    return FIRST_LEVEL_BITS + 3 * (unsigned)level;
}

static inline size_t place_of(word handle, int level)
{
    return (handle * HASH_MULTIPLIER) >> (64 - bits_of(level));
}

static inline struct request *entries_of(struct bucket *buckets, int level, size_t place)
{
    return (struct request *)(buckets + ((size_t)1 << bits_of(level))) + place * WAYS;
}

static COLD struct bucket *make_level(int level)
{
    size_t bytes = (sizeof(struct bucket) + WAYS * sizeof(struct request)) << bits_of(level);
    struct bucket *made = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct bucket *existing = NULL;
    if (made == MAP_FAILED)
        return NULL;
    if (__atomic_compare_exchange_n(&levels[level], &existing, made, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return made;
    munmap(made, bytes);
    return existing;
}

static inline uint64_t tick(void)
{
    if (process.concurrent)
        return __atomic_add_fetch(&request_counters.clock, 1, __ATOMIC_ACQ_REL);
    return ++request_counters.clock;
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
    for (int level = 0; level < LEVELS; level++) {
        struct bucket *buckets = LOAD(levels[level]);
        if (buckets == NULL)
            break;
        size_t place = place_of(handle, level);
        struct bucket *bucket = &buckets[place];
        for (int way = 0; way < WAYS; way++) {
            if (LOAD(bucket->keys[way]) != handle)
                continue;
            struct request *entry = &entries_of(buckets, level, place)[way];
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

struct request *request_find(word handle, uint64_t moment)
{
    uint64_t life;
    return handle == 0 ? NULL : find(handle, moment, &life);
}

void request_supersede(word handle)
{
    uint64_t life;
    struct request *stale = handle == 0 ? NULL : find(handle, SUPERSEDED - 1, &life);
    if (stale != NULL)
        __atomic_compare_exchange_n(&stale->life, &life, SUPERSEDED + tick(), false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

struct request *request_add(word handle)
{
    for (int level = 0; level < LEVELS && handle != 0; level++) {
        struct bucket *buckets = LOAD(levels[level]);
        if (UNLIKELY(buckets == NULL) && (buckets = make_level(level)) == NULL)
            break;
        size_t place = place_of(handle, level);
        struct bucket *bucket = &buckets[place];
        for (int way = 0; way < WAYS; way++) {
            if (!claim(&bucket->keys[way]))
                continue;
            struct request *entry = &entries_of(buckets, level, place)[way];
            uint64_t now = tick();
            entry->key = &bucket->keys[way];
            STORE(entry->born, now);
            STORE(entry->life, now);
            STORE(bucket->keys[way], handle);
            if (!process.concurrent || !requests_exist())
                POKE(request_counters.live, PEEK(request_counters.live) + 1);
            return entry;
        }
        POKE(bucket->has_overflowed, 1);
    }
    arena_flag(RANK_REQUESTS_FULL);
    return NULL;
}

void request_remove(struct request *request)
{
    if (request->wildcard_comm != NULL)
        comm_release(request->wildcard_comm);
    word *key = request->key;
    STORE(request->life, 0);
    STORE(*key, 0);
    if (!process.concurrent)
        request_counters.live--;
}
