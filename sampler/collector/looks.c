#include "sampler/collector/looks.h"

#include <glib.h>
#include <string.h>

#define FIRST_BIN_NS UINT64_C(50000000)
#define MOST_DOUBLINGS 32
#define LATELY_NS UINT64_C(1000000000)
#define LATELY_LOOKS 30

uint32_t timed_call_of(uint64_t open)
{
    const struct call_info *call = call_info(lane_open_call(open));
    return call != NULL && call->family != FAMILY_STARTUP ? lane_open_call(open) : 0;
}

static void add_share(struct share *share, uint64_t weight_ns, bool inside)
{
    share->looked_ns += weight_ns;
    share->inside_ns += inside ? weight_ns : 0;
}

/* The region's slot, else a free one, else -1. */
static int region_slot(const struct looks *looks, row_ref region)
{
    uint32_t first = (region / ROW_ALIGNMENT * 2654435761U) >> 16;
    for (uint32_t step = 0; step < LOOKS_REGION_SLOTS; step++) {
        int slot = (int)((first + step) % LOOKS_REGION_SLOTS);
        if (looks->regions[slot].region == region || looks->regions[slot].region == 0)
            return slot;
    }
    return -1;
}

static void add_to_region(struct looks *looks, row_ref region, uint64_t weight_ns, bool inside)
{
    int slot = region_slot(looks, region);
    if (slot < 0)
        return;
    looks->regions[slot].region = region;
    add_share(&looks->regions[slot].share, weight_ns, inside);
}

struct share looks_in_region(const struct looks *looks, row_ref region)
{
    int slot = region_slot(looks, region);
    struct share share = slot < 0 ? (struct share){0} : looks->regions[slot].share;
    share.inside_ns = MIN(share.inside_ns, share.looked_ns);
    return share;
}

static uint64_t bin_width(const struct looks *looks)
{
    return FIRST_BIN_NS << MIN(looks->doublings, MOST_DOUBLINGS);
}

struct share looks_lately(const struct looks *looks)
{
    uint64_t wanted_ns = MAX(LATELY_NS, looks->all.looked_ns / MAX(looks->count, 1) * LATELY_LOOKS);
    struct share sum = {0};
    for (int bin = BUNDLE_SERIES_BINS - 1; bin >= 0 && sum.looked_ns < wanted_ns; bin--) {
        sum.looked_ns += looks->series[looks->doublings % 2][bin].looked_ns;
        sum.inside_ns += looks->series[looks->doublings % 2][bin].inside_ns;
    }
    return sum;
}

static void double_bins(struct looks *looks)
{
    const struct share *narrow = looks->series[looks->doublings % 2];
    struct share *wide = looks->series[(looks->doublings + 1) % 2];
    memset(wide, 0, sizeof looks->series[0]);
    for (int bin = 0; bin < BUNDLE_SERIES_BINS; bin++) {
        wide[bin / 2].looked_ns += narrow[bin].looked_ns;
        wide[bin / 2].inside_ns += narrow[bin].inside_ns;
    }
    __atomic_store_n(&looks->doublings, looks->doublings + 1, __ATOMIC_RELEASE);
}

static void add_to_series(struct looks *looks, uint64_t age_ns, uint64_t weight_ns, bool inside)
{
    while (age_ns / bin_width(looks) >= BUNDLE_SERIES_BINS) {
        if (looks->doublings >= MOST_DOUBLINGS)
            return;
        double_bins(looks);
    }
    add_share(&looks->series[looks->doublings % 2][age_ns / bin_width(looks)], weight_ns, inside);
}

/* Returns one of the open calls, or 0. Each thread that is inside gets its turn at being the one.
 */
static uint32_t look_at_lanes(struct looks *looks, const struct rank_view *rank, uint64_t weight_ns)
{
    unsigned count, inside = 0;
    uint32_t chosen = 0;
    const struct lane_row *const *lanes = rank_view_lanes(rank, &count);
    for (unsigned i = 0; i < count; i++) {
        uint32_t call = timed_call_of(__atomic_load_n(&lanes[i]->open, __ATOMIC_RELAXED));
        row_ref region = __atomic_load_n(&lanes[i]->region, __ATOMIC_RELAXED);
        if (call != 0 && (inside++ == 0 || g_random_int_range(0, (gint32)inside) == 0))
            chosen = call;
        if (region != 0)
            add_to_region(looks, region, weight_ns, call != 0);
    }
    return chosen;
}

void looks_take(struct looks *looks, const struct rank_view *rank, const struct look *look)
{
    const struct rank_header *header = rank->header;
    if (__atomic_load_n(&header->state, __ATOMIC_ACQUIRE) != RANK_RUNNING ||
        __atomic_load_n(&header->paused_since, __ATOMIC_RELAXED) != 0)
        return;
    uint32_t call = look_at_lanes(looks, rank, look->weight_ns);
    bool inside = call != 0, late = look->lateness_ns > LATE_LOOK_NS;
    if (looks->count++ == 0)
        looks->from_at = look->at;
    looks->until_at = look->at;
    looks->count_inside += inside;
    looks->squared_weights += (double)look->weight_ns * (double)look->weight_ns;
    add_share(&looks->all, look->weight_ns, inside);
    looks->call_ns[call] += look->weight_ns;
    looks->lateness_ns += look->lateness_ns;
    looks->late += late;
    looks->late_inside += late && inside;

    uint64_t began_at = rank_view_instant(rank, header->init_returned);
    add_to_series(looks, look->at - MIN(began_at, look->at), look->weight_ns, inside);
}

static void summarise_series(const struct looks *looks, struct bundle_looks *summary)
{
    summary->bin_ns = bin_width(looks);
    for (uint32_t bin = 0; bin < BUNDLE_SERIES_BINS; bin++) {
        struct share share = looks->series[looks->doublings % 2][bin];
        summary->percent_inside[bin] = BUNDLE_SERIES_NO_LOOK;
        if (share.looked_ns == 0)
            continue;
        double inside = (double)MIN(share.inside_ns, share.looked_ns) / (double)share.looked_ns;
        summary->percent_inside[bin] = (uint8_t)(100 * inside + 0.5);
        summary->bins = bin + 1;
    }
}

bool looks_summarise(const struct looks *looks, struct bundle_looks *summary)
{
    if (looks->count == 0 || looks->all.looked_ns == 0)
        return false;
    double looked = (double)looks->all.looked_ns;
    double effective = looked * looked / looks->squared_weights + 0.5;
    *summary = (struct bundle_looks){
        .looks = looks->count,
        .looks_inside = MIN(looks->count_inside, looks->count),
        .looked_ns = looks->all.looked_ns,
        .inside_ns = MIN(looks->all.inside_ns, looks->all.looked_ns),
        .effective_looks =
            effective >= 1 && effective < (double)looks->count ? (uint64_t)effective : looks->count,
        .from_at = looks->from_at,
        .until_at = looks->until_at,
        .lateness_ns = looks->lateness_ns,
        .late_looks = looks->late,
        .late_looks_inside = looks->late_inside,
    };
    summarise_series(looks, summary);
    return true;
}
