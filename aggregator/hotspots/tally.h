/* The seconds of some samples, by path, function, line and call. The work is in proportion to the
 * paths that were touched, not to the size of the graph, so one tally serves thousands of ranks. */
#ifndef MPIPROF_HOTSPOTS_TALLY_H
#define MPIPROF_HOTSPOTS_TALLY_H

#include "aggregator/hotspots/call_graph.h"

/* Positive sums by index. Start from zeros. */
struct sums {
    double *values;
    guint room;
    guint *touched; /* the indexes that have a sum, in the order of their first addition */
    guint count;
};

void sums_grow(struct sums *sums, guint index);
void sums_reset(struct sums *sums);
void sums_free(struct sums *sums);

static inline void sums_add(struct sums *sums, guint index, double value)
{
    if (!(value > 0))
        return;
    if (index >= sums->room)
        sums_grow(sums, index);
    if (sums->values[index] == 0)
        sums->touched[sums->count++] = index;
    sums->values[index] += value;
}

static inline double sums_get(const struct sums *sums, guint index)
{
    return index < sums->room ? sums->values[index] : 0;
}

/* Puts indexes (guint) in order: of the largest sums first, and of equal ones the lowest. */
void sums_sort(const struct sums *sums, GArray *indexes);

/* The first `limit` indexes in that order. */
GArray *sums_largest(const struct sums *sums, guint limit);

/* Start from zeros. */
struct cpu_tally {
    struct sums paths;       /* with all below them */
    struct sums self, total; /* by function */
    struct sums lines, calls;
    double seconds, truncated_seconds;
};

/* Begins anew. Then add paths that end in a line, and finish before reading. */
void cpu_tally_reset(struct cpu_tally *tally);
void cpu_tally_add(struct cpu_tally *tally, const struct call_graph *graph, guint path,
                   double seconds);
void cpu_tally_finish(struct cpu_tally *tally, const struct call_graph *graph);
void cpu_tally_free(struct cpu_tally *tally);

#endif
