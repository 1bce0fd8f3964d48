/* In which function some ranks spend more CPU time than the others. */
#ifndef MPIPROF_HOTSPOTS_DIFFERENCE_H
#define MPIPROF_HOTSPOTS_DIFFERENCE_H

#include "aggregator/model.h"

struct hotspot_difference {
    const char *function;
    const char *file; /* with `line`, its hottest line on the slow ranks; NULL if unknown */
    unsigned line;
    double slow_seconds, other_seconds; /* self CPU time: the mean of a rank of each group */
};

/* Compares those of the `count` ranks in `slow` that have CPU samples with the other ranks of their
 * executables. Returns false if either group has no samples, or no function differs by more than
 * sampling noise. Call it from a later section's `describe`; the strings last as long as the job.
 */
bool hotspots_find_difference(const struct run *run, const int32_t *slow, size_t count,
                              struct hotspot_difference *difference);

#endif
