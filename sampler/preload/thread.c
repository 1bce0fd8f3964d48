#include "sampler/preload/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"
#include "sampler/preload/regions.h"

#define MOST_LANES 512

static struct lane_row busy_lane = {.open = 1};

THREAD_LOCAL struct thread_locals local = {.ready_lane = &busy_lane};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *idle_threads[2]; /* with a lane, and muted */
static uint32_t lane_count;
static pthread_key_t exit_key;
static bool has_exit_key;

static void release(void *argument)
{
    struct thread *thread = argument;
    local = (struct thread_locals){.ready_lane = &busy_lane};
    if (!process.recording)
        return;
    regions_close_all(thread);
    thread->stack = (struct address_range){0};
    if (thread->twin != NULL)
        thread->twin->stack = thread->stack;
    POKE(thread->lane->open, 0);
    POKE(thread->lane->entered, 0);
    POKE(thread->lane->thread_id, 0);
    pthread_mutex_lock(&lock);
    thread->next_idle = idle_threads[thread->muted];
    idle_threads[thread->muted] = thread;
    pthread_mutex_unlock(&lock);
}

bool thread_prepare_sampling(struct thread *thread)
{
    if (thread->other != NULL)
        return true;
    thread->other =
        thread->muted ? calloc(1, sizeof *thread->other) : row_create(sizeof *thread->other);
    if (thread->other == NULL)
        return false;
    thread->other->pair.peer = PEER_UNKNOWN;
    if (!thread->muted)
        row_publish(thread->other, ROW_OTHER);
    return true;
}

static struct thread *create(bool muted)
{
    struct thread *thread = calloc(1, sizeof *thread);
    if (thread == NULL)
        return NULL;
    thread->muted = muted;
    thread->random = hash_number(ticks_now(), (word)thread);
    if (index_init(&thread->index) && (!process.sampled || thread_prepare_sampling(thread)))
        thread->lane = muted ? calloc(1, sizeof *thread->lane) : row_create(sizeof *thread->lane);
    if (thread->lane == NULL) {
        if (muted)
            free(thread->other);
        free(thread->index.slots);
        free(thread);
        return NULL;
    }
    if (!muted)
        row_publish(thread->lane, ROW_LANE);
    return thread;
}

static struct thread *acquire_locked(bool muted)
{
    struct thread *thread = idle_threads[muted];
    if (thread != NULL) {
        idle_threads[muted] = thread->next_idle;
        return thread;
    }
    return muted || lane_count++ < MOST_LANES ? create(muted) : NULL;
}

static COLD struct thread *attach(void)
{
    pthread_mutex_lock(&lock);
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, release) == 0;
    struct thread *thread = acquire_locked(false);
    if (thread == NULL) {
        arena_flag(RANK_LANES_FULL);
        thread = acquire_locked(true);
    }
    pthread_mutex_unlock(&lock);
    if (thread == NULL)
        return NULL;
    POKE(thread->lane->thread_id, (int32_t)syscall(SYS_gettid));
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    local.own = local.recorder = thread;
    return thread;
}

struct thread *thread_current(void)
{
    struct thread *thread = local.own != NULL ? local.own : attach();
    if (local.ready_lane == &busy_lane && thread != NULL && !thread->muted &&
        LOAD(arena->state) != RANK_STARTED && (!process.sampled || thread_prepare_sampling(thread)))
        local.ready_lane = thread->lane;
    return thread;
}

struct thread *thread_muted_twin(struct thread *thread)
{
    if (thread->muted)
        return thread;
    if (thread->twin == NULL && (thread->twin = create(true)) != NULL)
        thread->twin->twin = thread;
    return thread->twin;
}

void *thread_row(struct thread *thread, size_t size, uint32_t *made, uint32_t most,
                 enum rank_flag flag)
{
    if (thread->muted)
        return NULL;
    void *row = *made < most ? row_create(size) : NULL;
    if (row == NULL)
        arena_flag(flag);
    else
        ++*made;
    return row;
}

void *thread_scratch(struct thread *thread, size_t size)
{
    if (size > thread->scratch.size) {
        /* The old buffer is not freed: a call in a suspended coroutine may still be using it.
         * Doubling keeps the waste below the size in use. The link is for leak checkers. */
        struct scratch_block *block = malloc(sizeof *block + 2 * size);
        if (block == NULL)
            return NULL;
        block->older = thread->scratch.block;
        thread->scratch = (struct scratch_buffer){block, 2 * size};
    }
    return thread->scratch.block->memory;
}
