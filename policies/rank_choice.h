/* Which ranks a plan samples: a pure function of (rank, ranks, plan), in integers only, so that
 * every node and CPU type agrees. No table of ranks, no allocation; needs only libc.
 *
 * The world is cut into equal stretches of ranks, and one block is drawn from each. A block is one
 * rank, or a run of neighbours if the plan traces or samples more than half of the world. */
#ifndef MPIPROF_RANK_CHOICE_H
#define MPIPROF_RANK_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/plan.h"

/* Only a RANK_DRAWN rank may stand for ranks that were not sampled. */
enum rank_reason {
    RANK_NOT_CHOSEN,
    RANK_DRAWN,  /* part of the representative sample, or of all ranks */
    RANK_FIRST,  /* in the block at rank 0, which a sample without a seed always starts with */
    RANK_NAMED,  /* by ranks= */
    RANK_ALWAYS, /* the site always samples it, whether or not it was also drawn */
};

enum rank_reason rank_choice_reason(const struct plan *plan, uint32_t rank, uint32_t ranks);

bool rank_choice_includes(const struct plan *plan, uint32_t rank, uint32_t ranks);

/* How many ranks the mode asks for, within max_sampled_ranks and without those on top. */
uint32_t rank_choice_planned(const struct plan *plan, uint32_t ranks);

/* How many ranks rank_choice_includes() is true for. */
uint32_t rank_choice_count(const struct plan *plan, uint32_t ranks);

/* The stretch that holds `rank`, from 0. Drawn ranks of one stretch are neighbours that were drawn
 * together: an interval must count them as one draw. */
uint32_t rank_choice_block(const struct plan *plan, uint32_t rank, uint32_t ranks);

/* For a loop over many ranks: works out once what they share. `plan` must outlive it. */
struct rank_choice {
    const struct plan *plan;
    uint64_t ranks, chosen;
    uint64_t blocks; /* 0 if nothing is drawn: all ranks are chosen, or none, or they are named */
    uint64_t seed, rotation;
};

void rank_choice_prepare(struct rank_choice *choice, const struct plan *plan, uint32_t ranks);
enum rank_reason rank_choice_prepared_reason(const struct rank_choice *choice, uint32_t rank);

#endif
