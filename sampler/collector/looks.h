/* The tally of looks at one rank: how much of its time it spends in MPI, in which call, in which
 * region and when. It lives in a mapped file, and is usable wherever an update was cut off. */
#ifndef MPIPROF_LOOKS_H
#define MPIPROF_LOOKS_H

#include "common/bundle_records.h"
#include "sampler/collector/rank_view.h"

#define LOOKS_REGION_SLOTS 512
#define LATE_LOOK_NS 500000

struct look {
    uint64_t at;          /* CLOCK_MONOTONIC */
    uint64_t weight_ns;   /* the time that it stands for */
    uint64_t lateness_ns; /* after the instant that was drawn for it */
};

struct share {
    uint64_t looked_ns, inside_ns;
};

struct looks {
    uint64_t count, count_inside;
    struct share all;
    double squared_weights;
    uint64_t from_at, until_at;
    uint64_t lateness_ns, late, late_inside;
    uint64_t call_ns[CALL_ID_LIMIT];

    /* When the bins run out, pairs of them are merged into the other series. */
    uint64_t doublings;
    struct share series[2][BUNDLE_SERIES_BINS];

    struct region_share {
        uint64_t region; /* its row_ref; 0 for a free slot */
        struct share share;
    } regions[LOOKS_REGION_SLOTS];
};

/* Looks at the rank, unless it is paused or outside Init to Finalize. */
void looks_take(struct looks *looks, const struct rank_view *rank, const struct look *look);

/* The figures for a bundle. Returns false if there was no look. */
bool looks_summarise(const struct looks *looks, struct bundle_looks *summary);

/* The latest second, or more if that is what it takes to get a fair number of looks. */
struct share looks_lately(const struct looks *looks);

/* Zeros for a region that no look met. */
struct share looks_in_region(const struct looks *looks, row_ref region);

/* The call that a lane's `open` word names, if its time is MPI time. Else 0. */
uint32_t timed_call_of(uint64_t open);

#endif
