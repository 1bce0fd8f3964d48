#include "policies/rank_choice.h"

typedef unsigned __int128 uint128;

/* `chosen` of `ranks`, in `blocks` stretches. */
struct draw {
    uint64_t ranks, chosen, blocks;
    uint64_t seed;
    bool seeded;
};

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

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

uint64_t rank_choice_hash(uint64_t seed, uint64_t index)
{
    return mix(mix(seed) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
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

/* Has no blocks if there is nothing to draw: all ranks are chosen, or none, or they are named. */
static struct draw draw_for(const struct plan *plan, uint32_t ranks)
{
    struct draw draw = {.ranks = ranks,
                        .chosen = rank_choice_planned(plan, ranks),
                        .seed = plan->seeded ? plan->seed : 0,
                        .seeded = plan->seeded};
    if (plan->mode == PLAN_RANKS || draw.chosen == 0)
        return draw;
    /* Long blocks hold both ends of more messages; many blocks give better estimates. */
    uint64_t wanted = plan->trace ? scaled_root(draw.chosen + 1, 1000) - 1 : draw.chosen;
    draw.blocks = smaller(wanted, draw.ranks - draw.chosen);
    return draw;
}

static uint64_t random_below(const struct draw *draw, enum purpose purpose, uint64_t block,
                             uint64_t end)
{
    return rank_choice_hash(draw->seed, block * PURPOSES + purpose) % end;
}

/* The part of `total` that falls to the stretches before `block`. It is rounded up or down at
 * random, or long and short stretches would take turns in step with the ranks of a node. */
static uint64_t part_before(const struct draw *draw, enum purpose purpose, uint64_t block,
                            uint64_t total)
{
    return (block * total + random_below(draw, purpose, block, draw->blocks)) / draw->blocks;
}

static uint64_t chosen_before(const struct draw *draw, uint64_t block)
{
    return part_before(draw, FOR_CHOSEN_EDGE, block, draw->chosen);
}

static uint64_t stretch_start(const struct draw *draw, uint64_t block)
{
    return chosen_before(draw, block) +
           part_before(draw, FOR_OTHERS_EDGE, block, draw->ranks - draw->chosen);
}

/* A seed turns the whole ring of ranks, which makes each exactly as likely as any other. */
static uint64_t position_of(const struct draw *draw, uint32_t rank)
{
    uint64_t rotation = draw->seeded ? random_below(draw, FOR_ROTATION, 0, draw->ranks) : 0;
    return (rank + rotation) % draw->ranks;
}

static uint64_t stretch_of(const struct draw *draw, uint64_t position)
{
    uint64_t block = position * draw->blocks / draw->ranks;
    while (stretch_start(draw, block) > position)
        block--;
    while (stretch_start(draw, block + 1) <= position)
        block++;
    return block;
}

static bool is_drawn(const struct draw *draw, uint32_t rank)
{
    uint64_t position = position_of(draw, rank);
    uint64_t block = stretch_of(draw, position);
    uint64_t start = stretch_start(draw, block);
    uint64_t size = stretch_start(draw, block + 1) - start;
    uint64_t length = chosen_before(draw, block + 1) - chosen_before(draw, block);
    uint64_t offset = block == 0 ? 0 : random_below(draw, FOR_OFFSET, block, size);
    return (position - start + offset) % size < length;
}

static enum rank_reason reason_by_mode(const struct plan *plan, const struct draw *draw,
                                       uint32_t rank)
{
    if (plan->mode == PLAN_RANKS) {
        bool named =
            list_holds(&plan->named, rank) && count_below(&plan->named, rank) < draw->chosen;
        return named ? RANK_NAMED : RANK_NOT_CHOSEN;
    }
    if (draw->blocks == 0)
        return draw->chosen > 0 ? RANK_DRAWN : RANK_NOT_CHOSEN;
    if (!is_drawn(draw, rank))
        return RANK_NOT_CHOSEN;
    return rank == 0 && !draw->seeded ? RANK_FIRST : RANK_DRAWN;
}

enum rank_reason rank_choice_reason(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    if (plan->mode == PLAN_OFF || rank >= ranks)
        return RANK_NOT_CHOSEN;
    if (list_holds(&plan->always, rank) || (plan->always_last && rank == ranks - 1))
        return RANK_ALWAYS;
    struct draw draw = draw_for(plan, ranks);
    return reason_by_mode(plan, &draw, rank);
}

bool rank_choice_includes(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    return rank_choice_reason(plan, rank, ranks) != RANK_NOT_CHOSEN;
}

uint32_t rank_choice_count(const struct plan *plan, uint32_t ranks)
{
    if (plan->mode == PLAN_OFF || ranks == 0)
        return 0;
    struct draw draw = draw_for(plan, ranks);
    uint32_t count = (uint32_t)draw.chosen;
    for (uint32_t i = 0; i < plan->always.count; i++) {
        const struct rank_range *range = &plan->always.ranges[i];
        for (uint32_t rank = range->first; rank <= range->last && rank < ranks; rank++)
            count += reason_by_mode(plan, &draw, rank) == RANK_NOT_CHOSEN;
    }
    if (plan->always_last && !list_holds(&plan->always, ranks - 1))
        count += reason_by_mode(plan, &draw, ranks - 1) == RANK_NOT_CHOSEN;
    return count;
}

uint32_t rank_choice_block(const struct plan *plan, uint32_t rank, uint32_t ranks)
{
    struct draw draw = draw_for(plan, ranks);
    return draw.blocks == 0 ? rank : (uint32_t)stretch_of(&draw, position_of(&draw, rank));
}
