/* Which looks at a rank can be trusted.
 *
 * Where the collector takes a core from a rank, that rank stands still for some microseconds before
 * the look. Ranks that exchange messages about as often are all waiting for it by then, and would
 * seem to live in MPI. Only the rank that stands still is seen as it was. So such ranks are looked
 * at only from their own core, or from one that no rank uses. */
#ifndef MPIPROF_VANTAGE_H
#define MPIPROF_VANTAGE_H

#include "sampler/collector/pace.h"
#include "sampler/collector/progress.h"

/* One for each rank. Start with zeros. */
struct vantage {
    bool is_sensitive;
    bool is_located;
    int core;         /* where its main thread last ran */
    uint64_t owed_ns; /* the weight of the looks that were passed over */
    uint64_t waits, surveyed_at;
};

/* Decides from a fresh survey whether the rank is sensitive to a standstill of that length. */
void vantage_survey(struct vantage *vantage, const struct progress *progress, double standstill_ns);

/* Reads one file in /proc. */
void vantage_locate(struct vantage *vantage, pid_t pid);

/* Whether a look counts that interrupted a rank on `core`, or none if that is -1. If so, `look`
 * also gets the weight of those before it that did not. */
bool vantage_admits(struct vantage *vantage, const struct pace *pace, int core, struct look *look);

#endif
