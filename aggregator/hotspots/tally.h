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

/* `value` must not be negative. No branch depends on it: they could not be predicted. */
static inline void sums_add(struct sums *sums, guint index, double value)
{
    if (index >= sums->room)
        sums_grow(sums, index);
    double before = sums->values[index];
    sums->touched[sums->count] = index;
    sums->count += (before <= 0) & (value > 0);
    sums->values[index] = before + value;
}

static inline double sums_get(const struct sums *sums, guint index)
{
    return index < sums->room ? sums->values[index] : 0;
}

/* Whether index `a` comes before `b`: the largest sums first, and of equal ones the lowest. */
static inline bool sums_precedes(const struct sums *sums, guint a, guint b)
{
    return sums->values[a] > sums->values[b] || (sums->values[a] == sums->values[b] && a < b);
}

/* The first `limit` indexes (guint) in that order. */
GArray *sums_largest(const struct sums *sums, guint limit);

/* A rank's seconds in one of the graph's leaves. */
struct hit {
    guint leaf;
    float seconds;
};

enum tally_detail {
    TALLY_FUNCTIONS,
    TALLY_LINES_AND_CALLS, /* those too */
    TALLY_TREE,            /* and path_self and binaries */
};

/* Start from zeros. */
struct cpu_tally {
    struct sums paths, path_self; /* with all below them, and without */
    struct sums self, total;      /* by function */
    struct sums lines, calls, binaries;
    double seconds, truncated_seconds;

    const struct call_graph *graph; /* the rest is private */
    enum tally_detail detail;
    struct sums pool;  /* by leaf */
    uint64_t *pending; /* a bit for each path whose seconds have not gone on to its parent */
};

/* Begins anew. Then add hits, `times` over, and finish before reading. The graph must not grow
 * meanwhile. */
void cpu_tally_reset(struct cpu_tally *tally, const struct call_graph *graph,
                     enum tally_detail detail);
void cpu_tally_add(struct cpu_tally *tally, const struct hit *hits, size_t count, double times);
/* The same, quicker where many ranks hit the same leaves. */
void cpu_tally_pool(struct cpu_tally *tally, const struct hit *hits, size_t count, double times);
void cpu_tally_finish(struct cpu_tally *tally);
void cpu_tally_free(struct cpu_tally *tally);

#endif
