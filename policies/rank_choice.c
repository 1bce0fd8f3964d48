#include "policies/rank_choice.h"

#include "policies/draw.h"

typedef unsigned __int128 uint128;

/* What each use of the hash is for, so that they are independent. */
enum purpose {
    FOR_CHOSEN_EDGE,
    FOR_OTHERS_EDGE,
    FOR_OFFSET,
    FOR_ROTATION,
    PURPOSES,
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t share_of(uint32_t ranks, uint64_t share)
{
    return (uint64_t)(((uint128)ranks * share + SHARE_WHOLE - 1) / SHARE_WHOLE);
}

/* min(n, ceil(factor x sqrt n)), by bisection. */
static uint64_t scaled_root(uint64_t n, uint64_t factor_milli)
{
    uint128 target = (uint128)(factor_milli * factor_milli) * n;
    uint64_t low = 0, high = n;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if ((uint128)(middle * middle) * 1000000 >= target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint64_t adaptive_count(const struct adaptive_curve *curve, uint32_t ranks)
{
    for (uint32_t i = 0; i < curve->tiers.count; i++) {
        const struct tier *tier = &curve->tiers.tiers[i];
        if (ranks <= tier->up_to)
            return tier->ranks != 0 ? tier->ranks : share_of(ranks, tier->share);
    }
    uint64_t count = scaled_root(ranks, curve->factor_milli);
    return smaller(count < curve->min ? curve->min : count, curve->max);
}

static uint64_t count_below(const struct rank_list *list, uint64_t end)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < list->count && list->ranges[i].first < end; i++)
        count += smaller(list->ranges[i].last + UINT64_C(1), end) - list->ranges[i].first;
    return count;
}

static bool list_holds(const struct rank_list *list, uint32_t rank)
{
    return count_below(list, rank + UINT64_C(1)) > count_below(list, rank);
}

uint32_t rank_choice_planned(const struct plan *plan, uint32_t ranks)
{
    uint64_t count = 0;
    if (plan->mode == PLAN_FULL)
        count = ranks;
    else if (plan->mode == PLAN_RATIO)
        count = share_of(ranks, plan->ratio);
    else if (plan->mode == PLAN_ADAPTIVE)
        count = adaptive_count(&plan->adaptive, ranks);
    else if (plan->mode == PLAN_RANKS)
        count = count_below(&plan->named, ranks);
    if (plan->max_sampled_ranks != 0)
        count = smaller(count, plan->max_sampled_ranks);
    return (uint32_t)smaller(count, ranks);
}

static uint64_t random_below(const struct rank_choice *choice, enum purpose purpose, uint64_t block,
                             uint64_t end)
{
    return draw_hash(choice->seed, block * PURPOSES + purpose) % end;
}

void rank_choice_prepare(struct rank_choice *choice, const struct plan *plan, uint32_t ranks)
{
    *choice = (struct rank_choice){.plan = plan,
                                   .ranks = ranks,
                                   .chosen = rank_choice_planned(plan, ranks),
                                   .seed = plan->seeded ? plan->seed : 0};
    if (plan->mode == PLAN_RANKS || choice->chosen == 0)
        return;
    /* Long blocks hold both ends of more messages; many blocks give better estimates. */
    uint64_t wanted = plan->trace ? scaled_root(choice->chosen + 1, 1000) - 1 : choice->chosen;
    choice->blocks = smaller(wanted, ranks - choice->chosen);
    /* Turning the whole ring of ranks makes each exactly as likely as any other. */
    if (plan->seeded)
        choice->rotation = random_below(choice, FOR_ROTATION, 0, ranks);
}

/* The part of `total` that falls to the stretches before `block`. It is rounded up or down at
 * random, or long and short stretches would take turns in step with the ranks of a node. */
static uint64_t part_before(const struct rank_choice *choice, enum purpose purpose, uint64_t block,
                            uint64_t total)
{
    return (block * total + random_below(choice, purpose, block, choice->blocks)) / choice->blocks;
}

static uint64_t chosen_before(const struct rank_choice *choice, uint64_t block)
{
    return part_before(choice, FOR_CHOSEN_EDGE, block, choice->chosen);
}

static uint64_t stretch_start(const struct rank_choice *choice, uint64_t block)
{
    return chosen_before(choice, block) +
           part_before(choice, FOR_OTHERS_EDGE, block, choice->ranks - choice->chosen);
}

static uint64_t position_of(const struct rank_choice *choice, uint32_t rank)
{
    return (rank + choice->rotation) % choice->ranks;
}

static uint64_t stretch_of(const struct rank_choice *choice, uint64_t position)
{
    uint64_t block = position * choice->blocks / choice->ranks;
    while (stretch_start(choice, block) > position)
        block--;
    while (stretch_start(choice, block + 1) <= position)
        block++;
    return block;
}

static bool is_drawn(const struct rank_choice *choice, uint32_t rank)
{
    uint64_t position = position_of(choice, rank);
    uint64_t block = stretch_of(choice, position);
    uint64_t start = stretch_start(choice, block);
    uint64_t size = stretch_start(choice, block + 1) - start;
    uint64_t length = chosen_before(choice, block + 1) - chosen_before(choice, block);
    uint64_t offset = block == 0 ? 0 : random_below(choice, FOR_OFFSET, block, size);
    return (position - start + offset) % size < length;
}

static enum rank_reason reason_by_mode(const struct rank_choice *choice, uint32_t rank)
{
    const struct plan *plan = choice->plan;
    if (plan->mode == PLAN_RANKS) {
        bool named =
            list_holds(&plan->named, rank) && count_below(&plan->named, rank) < choice->chosen;
        return named ? RANK_NAMED : RANK_NOT_CHOSEN;
    }
    if (choice->blocks == 0)
        return choice->chosen > 0 ? RANK_DRAWN : RANK_NOT_CHOSEN;
    if (!is_drawn(choice, rank))
        return RANK_NOT_CHOSEN;
    return !plan->seeded && rank < stretch_start(choice, 1) ? RANK_FIRST : RANK_DRAWN;
}

enum rank_reason rank_choice_prepared_reason(const struct rank_choice *choice, uint32_t rank)
{
    const struct plan *plan = choice->plan;
    if (plan->mode == PLAN_OFF || rank >= choice->ranks)
        return RANK_NOT_CHOSEN;
    if (list_holds(&plan->always, rank) || (plan->always_last && rank == choice->ranks - 1))
        return RANK_ALWAYS;
    return reason_by_mode(choice, rank);
}

enum rank_reason rank_choice_reason(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    struct rank_choice choice;
    rank_choice_prepare(&choice, plan, ranks);
    return rank_choice_prepared_reason(&choice, rank);
}

bool rank_choice_includes(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    return rank_choice_reason(plan, rank, ranks) != RANK_NOT_CHOSEN;
}

uint32_t rank_choice_count(const struct plan *plan, uint32_t ranks)
{
    if (plan->mode == PLAN_OFF || ranks == 0)
        return 0;
    struct rank_choice choice;
    rank_choice_prepare(&choice, plan, ranks);
    uint32_t count = (uint32_t)choice.chosen;
    for (uint32_t i = 0; i < plan->always.count; i++) {
        const struct rank_range *range = &plan->always.ranges[i];
        for (uint32_t rank = range->first; rank <= range->last && rank < ranks; rank++)
            count += reason_by_mode(&choice, rank) == RANK_NOT_CHOSEN;
    }
    if (plan->always_last && !list_holds(&plan->always, ranks - 1))
        count += reason_by_mode(&choice, ranks - 1) == RANK_NOT_CHOSEN;
    return count;
}

uint32_t rank_choice_block(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    struct rank_choice choice;
    rank_choice_prepare(&choice, plan, ranks);
    return choice.blocks == 0 ? rank : (uint32_t)stretch_of(&choice, position_of(&choice, rank));
}
