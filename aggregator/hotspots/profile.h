/* The CPU profile of some ranks of a run: a rank, an executable or all of them. */
#ifndef MPIPROF_HOTSPOTS_PROFILE_H
#define MPIPROF_HOTSPOTS_PROFILE_H

#include "aggregator/hotspots/samples.h"

/* A rank with samples. Those of an executable stand for its ranks without. */
struct member {
    const struct rank_samples *samples;
    double stands_for; /* at least 1 */
};

/* Appends the executable's members. */
void members_of_executable(struct job_samples *samples, const struct executable *executable,
                           GArray *members);

/* Self seconds by rank, over the executables in which the function has any. */
struct spread {
    double min, sum, max;
    guint ranks;
    int32_t min_rank, max_rank;
};

#define MAX_NEIGHBOURS 10

/* The indexes of a function's largest calls in one direction, the largest first. */
struct neighbours {
    guint count;
    guint calls[MAX_NEIGHBOURS + 1];
};

struct function_row {
    const struct function *function;
    const struct source_line *hottest; /* NULL if it has no self time */
    struct estimate self_share, total_share;
    struct spread spread;
    struct neighbours callers, callees;
};

struct profile {
    const struct call_graph *graph;
    const struct cpu_tally *tally; /* valid until the next profile of the job is made */
    struct estimate seconds;
    GArray *rows; /* struct function_row, by self time and then by total time */
};

/* `members` are grouped by executable. The rows are the `row_limit` largest functions by self time,
 * and a quarter as many by total time. Free the rows with g_array_unref(). */
struct profile profile_make(struct job_samples *samples, const GArray *members, guint row_limit,
                            bool with_tree);

#endif
