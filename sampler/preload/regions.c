#include "sampler/preload/regions.h"

#include <string.h>

#define MPIPROF_LEVELS_ONLY
#include "sampler/include/mpiprof.h"
#include "sampler/mpi/trace.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/process.h"

#define MOST_REGIONS 512

/* All the time that the rank has been paused for. */
static uint64_t paused_ticks_at(uint64_t now)
{
    uint64_t since = PEEK(arena->paused_since);
    return PEEK(arena->paused_ticks) + (since != 0 && now > since ? now - since : 0);
}

static void switch_region(struct thread *thread, row_ref next)
{
    struct lane_row *lane = thread->lane;
    uint64_t now = ticks_now(), paused = paused_ticks_at(now);
    if (lane->region != 0) {
        struct region_row *region = row_at(lane->region);
        uint64_t elapsed = now - lane->region_since,
                 idle = paused - thread->paused_at_region_switch;
        region->ticks += elapsed > idle ? elapsed - idle : 0;
    }
    thread->paused_at_region_switch = paused;
    lane->region_since = now;
    POKE(lane->region, next);
    thread->context = (uint64_t)next << 32;
}

static struct region_row *find_region(struct thread *thread, const char *name)
{
    row_ref parent = thread->lane->region;
    struct index_key key = index_key(INDEX_REGION, parent, hash_text(0, name));
    struct region_row *region = (struct region_row *)index_get(&thread->index, key);
    if (region != NULL)
        return region;
    region = thread_row(thread, sizeof *region, &thread->regions, MOST_REGIONS, RANK_REGIONS_FULL);
    if (region != NULL) {
        region->parent = parent;
        memcpy(region->name, name, strlen(name));
        row_publish(region, ROW_REGION);
        index_put(&thread->index, key, (word)region);
    }
    return region;
}

static void begin_region(struct thread *thread, const char *text, int length)
{
    char name[sizeof((struct region_row *)NULL)->name];
    size_t most = length >= 0 && (size_t)length < sizeof name ? (size_t)length : sizeof name - 1;
    size_t size = text == NULL ? 0 : strnlen(text, most);
    if (size > 0)
        memcpy(name, text, size);
    name[size] = '\0';

    struct region_row *region = thread->regions_unrecorded > 0 ? NULL : find_region(thread, name);
    if (region == NULL) {
        thread->regions_unrecorded++;
        return;
    }
    region->visits += PEEK(arena->paused_since) == 0;
    switch_region(thread, row_ref_of(region));
}

static void end_region(struct thread *thread)
{
    if (thread->regions_unrecorded > 0)
        thread->regions_unrecorded--;
    else if (thread->lane->region != 0)
        switch_region(thread, ((const struct region_row *)row_at(thread->lane->region))->parent);
}

void regions_close_all(struct thread *thread)
{
    thread->regions_unrecorded = 0;
    if (thread->lane->region != 0)
        switch_region(thread, 0);
}

static void set_paused(bool paused)
{
    uint64_t now = ticks_now(), since = 0;
    if (paused) {
        __atomic_compare_exchange_n(&arena->paused_since, &since, now, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    } else if ((since = __atomic_exchange_n(&arena->paused_since, 0, __ATOMIC_RELAXED)) != 0) {
        __atomic_fetch_add(&arena->paused_ticks, now - since, __ATOMIC_RELAXED);
        trace_note_break(since, now);
    }
    entry_update();
}

bool regions_control(struct thread *thread, int level, const char *name, int length)
{
    if (level == MPIPROF_LEVEL_BEGIN)
        begin_region(thread, name, length);
    else if (level == MPIPROF_LEVEL_END)
        end_region(thread);
    else if (level == 0 || level == 1)
        set_paused(level == 0);
    return level == MPIPROF_LEVEL_BEGIN || level == MPIPROF_LEVEL_END;
}
