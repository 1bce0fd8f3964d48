/* Whether a rank's threads still move, and where they stand. A thread that only polls is stuck
 * just like one that stays in a call. */
#ifndef MPIPROF_PROGRESS_H
#define MPIPROF_PROGRESS_H

#include "common/bundle_records.h"
#include "sampler/collector/rank_view.h"

/* Later lanes count for the rank's progress, but have no history of their own. */
#define PROGRESS_LANES 64

struct lane_progress {
    uint64_t open, site; /* as in struct lane_row */
    uint64_t calls, polls, waits;
    uint64_t moved_at;  /* the first survey that saw it as it is now */
    uint64_t polled_at; /* the last that saw more polls */
    uint64_t poll;      /* the call that it polls with */
};

struct progress {
    uint64_t surveyed_at; /* 0: never */
    uint64_t moved_at;
    uint64_t calls;
    uint64_t waits; /* calls that may have had to wait for another rank */
    uint64_t lane_count;
    struct lane_progress lanes[PROGRESS_LANES];
};

/* Compares the rank with the last survey. It reads all counts, so it costs more than a look. */
void progress_survey(struct progress *progress, const struct rank_view *rank, uint64_t now);

/* Where a lane stood at the last survey, and for how long by then. Returns false if there is no
 * such lane, or if it is outside MPI and its thread has ended. A lane without a history is
 * described only if it is inside a call, and as it is now: give the latest survey for it. */
bool progress_describe(const struct progress *progress, struct rank_view *rank, uint32_t lane,
                       struct bundle_open_call *open);

#endif
