/* What the bundles hold beyond the model: a sampled rank's tables, and a run's regions. */
#ifndef MPIPROF_TIMINGS_H
#define MPIPROF_TIMINGS_H

#include "aggregator/model.h"

enum figure {
    FIGURE_COUNT,
    FIGURE_SECONDS,
    FIGURE_SENT,
    FIGURE_RECEIVED,
    FIGURE_FAILED_POLLS,
    FIGURES,
};

struct figures {
    double of[FIGURES];
    double max_seconds;
    double seconds_variance; /* from timing one poll in N */
};

/* Equal stacks of one job are one pointer, and so are equal kinds of communicator. */
struct stack {
    size_t depth;
    const struct place *places[];
};

struct comm_kind {
    const char *name;
    const struct call_info *made_by;
    int32_t size; /* 0: what a full table could not hold */
    int32_t remote_size;
};

struct site_timing {
    const struct call_info *call;
    const struct place *place; /* NULL: what a full table could not hold */
    const struct stack *stack; /* may be NULL */
    struct figures figures;
};

struct comm_timing {
    const struct comm_kind *kind;
    uint64_t id;
    struct figures figures;
};

#define NOT_DRAWN (-1)

struct timings {
    GArray *sites;         /* struct site_timing; one site may come several times */
    GArray *comms;         /* struct comm_timing */
    GArray *pairs;         /* struct bundle_pair, one for each peer, ascending */
    GArray *sizes;         /* struct bundle_sizes */
    float *looked_seconds; /* what the looks alone say of each of rank.calls */
    int64_t draw;          /* of the random sample, shared with neighbours; or NOT_DRAWN */
};

struct timings *timings_create(void);
void timings_destroy(struct timings *timings);

/* Puts `pairs` as it should be: the bundle has a record for each thread and peer. */
void timings_fold_pairs(struct timings *timings);

/* Sums over all ranks. */
struct region {
    const char *name;
    struct region *parent; /* comes earlier in run.regions */
    uint64_t visits;
    double seconds, total_seconds;
    double timed_mpi_seconds;
    double looked_seconds, looked_mpi_seconds, looked_variance; /* of the watched ranks */
    double unseen_seconds; /* of watched ranks that no look found there */
};

static inline void figures_add(struct figures *sum, const struct figures *more)
{
    for (int figure = 0; figure < FIGURES; figure++)
        sum->of[figure] += more->of[figure];
    sum->max_seconds = MAX(sum->max_seconds, more->max_seconds);
    sum->seconds_variance += more->seconds_variance;
}

#endif
