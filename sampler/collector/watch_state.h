/* All that the collector knows of one rank, in the mapped file watch.ID. */
#ifndef MPIPROF_WATCH_STATE_H
#define MPIPROF_WATCH_STATE_H

#include "sampler/collector/looks.h"
#include "sampler/collector/probe.h"
#include "sampler/collector/progress.h"

struct watch_state {
    uint64_t alive_at;  /* when the rank was last known to be there; 0 if it never was */
    uint64_t ended_at;  /* 0 unless a collector saw it end */
    uint64_t takeovers; /* from a collector that was killed */

    struct clock_anchor latest; /* comes with ended_at */

    struct looks looks;
    struct progress progress;
    struct progress at_first_death; /* of another rank of its run on this node */
};

/* See probe_state_map(). */
struct watch_state *watch_state_map(const struct probe_node *node, const struct rank_view *rank,
                                    bool create);

/* A private copy, all zeros if there is no such file. g_free() it. */
struct watch_state *watch_state_copy(const struct probe_node *node, const struct rank_view *rank);

/* Accepts NULL. */
void watch_state_unmap(struct watch_state *state);

#endif
