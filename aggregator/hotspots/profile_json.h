/* A profile as docs/hotspots.md gives it. */
#ifndef MPIPROF_HOTSPOTS_PROFILE_JSON_H
#define MPIPROF_HOTSPOTS_PROFILE_JSON_H

#include <jansson.h>

#include "aggregator/hotspots/profile.h"

struct profile_limits {
    guint functions, lines;
    guint neighbours; /* callers of a function, and callees: up to MAX_NEIGHBOURS */
    guint tree_nodes; /* 0: no tree and no binaries */
    bool one_rank;    /* leaves out what the run's rows have already, and the spread */
};

/* An object with the figures, `hotspots`, `lines`, `binaries` and `tree`, for at least one member.
 */
json_t *profile_json(const struct profile *profile, const GArray *members,
                     const struct profile_limits *limits);

#endif
