/* What a walk of the stack depended on. If all of that is unchanged, another walk would find the
 * same frames. Checking is far quicker than walking, where each read waits for the last. */
#ifndef MPIPROF_TRAIL_H
#define MPIPROF_TRAIL_H

#include <stddef.h>

#include "sampler/preload/basics.h"

/* The registers of a function that is waiting for a call to return. */
struct frame {
    word address, sp, fp;
};

#define MOST_READINGS_A_FRAME 3

struct trail {
    struct frame start;
    uint32_t count;
    uint32_t meaning; /* for the caller's use */
    /* Optimised code keeps anything in the frame pointer, so one counts only once a rule uses it.
     * Until then, this is where it came from: the stack, or start.fp. */
    const word *unused_fp;
    bool uses_start_fp;
    struct reading {
        const word *place;
        word value;
    } readings[];
};

static inline size_t trail_size(size_t depth)
{
    return sizeof(struct trail) + MOST_READINGS_A_FRAME * depth * sizeof(struct reading);
}

static inline void trail_begin(struct trail *trail, struct frame start)
{
    *trail = (struct trail){.start = start, .unused_fp = &trail->start.fp};
}

/* In these three, `trail` may be NULL. */
static inline word trail_read(struct trail *trail, const word *place)
{
    if (trail != NULL)
        trail->readings[trail->count++] = (struct reading){place, *place};
    return *place;
}

static inline word trail_read_fp(struct trail *trail, const word *place)
{
    if (trail != NULL)
        trail->unused_fp = place;
    return *place;
}

static inline void trail_use_fp(struct trail *trail)
{
    if (trail == NULL || trail->unused_fp == NULL)
        return;
    if (trail->unused_fp == &trail->start.fp)
        trail->uses_start_fp = true;
    else
        trail_read(trail, trail->unused_fp);
    trail->unused_fp = NULL;
}

/* It stops at the first difference, so it reads only what a walk from `start` would. */
static inline bool trail_holds(const struct trail *trail, struct frame start)
{
    if (trail->start.address != start.address || trail->start.sp != start.sp ||
        (trail->uses_start_fp && trail->start.fp != start.fp))
        return false;
    for (uint32_t i = 0; i < trail->count; i++) {
        if (UNLIKELY(*trail->readings[i].place != trail->readings[i].value))
            return false;
    }
    return true;
}

#endif
