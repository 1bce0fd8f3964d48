#include "aggregator/hotspots/profile.h"

#include "aggregator/statistics/estimate.h"
#include "aggregator/timings.h"

static bool was_drawn(const struct rank *rank)
{
    return rank->timings != NULL && rank->timings->draw != NOT_DRAWN;
}

/* Ranks that were no random choice stand only for themselves. */
void members_of_executable(struct job_samples *samples, const struct executable *executable,
                           GArray *members)
{
    guint first = members->len, drawn = 0;
    for (guint i = 0; i < executable->ranks->len; i++) {
        const struct rank *rank = executable->ranks->pdata[i];
        struct member member = {job_samples_find(samples, rank), 1};
        if (rank_samples_are_measured(member.samples)) {
            g_array_append_val(members, member);
            drawn += was_drawn(rank);
        }
    }
    double without_samples = executable->ranks->len - (members->len - first);
    for (guint i = first; i < members->len; i++) {
        struct member *member = &g_array_index(members, struct member, i);
        if (was_drawn(member->samples->rank))
            member->stands_for += without_samples / drawn;
    }
}

/* The variance that a sum over all ranks has because only some were sampled. Each executable is a
 * stratum of its own. */
struct scatter {
    double sum, squares, count, stands_for; /* of the current executable */
    double variance;
};

static void scatter_add(struct scatter *scatter, const struct member *member, double value)
{
    if (member->stands_for == 1)
        return;
    scatter->sum += value;
    scatter->squares += value * value;
    scatter->count++;
    scatter->stands_for = member->stands_for;
}

static void scatter_close(struct scatter *scatter)
{
    double n = scatter->count, w = scatter->stands_for;
    /* One rank alone shows no scatter: its own value is taken for the deviation. */
    double deviations = scatter->squares;
    if (n > 1) {
        double widening = pow(t95(n - 1) / Z95, 2); /* few ranks give an uncertain variance */
        deviations = (scatter->squares - scatter->sum * scatter->sum / n) * n / (n - 1) * widening;
    }
    *scatter = (struct scatter){.variance = scatter->variance + w * (w - 1) * MAX(deviations, 0)};
}

struct row_scatter {
    struct scatter self, total;
    struct spread spread; /* of the current executable */
};

static void spread_join(struct spread *into, const struct spread *part)
{
    if (into->ranks == 0 || part->min < into->min) {
        into->min = part->min;
        into->min_rank = part->min_rank;
    }
    if (into->ranks == 0 || part->max > into->max) {
        into->max = part->max;
        into->max_rank = part->max_rank;
    }
    into->sum += part->sum;
    into->ranks += part->ranks;
}

static void add_member(const struct function_row *row, struct row_scatter *scatter,
                       const struct member *member, const struct cpu_tally *own)
{
    double self = sums_get(&own->self, row->function->index);
    double total = sums_get(&own->total, row->function->index);
    int32_t rank = member->samples->rank->rank;
    scatter_add(&scatter->self, member, self - row->self_share.value * own->seconds);
    scatter_add(&scatter->total, member, total - row->total_share.value * own->seconds);
    spread_join(&scatter->spread, &(struct spread){self, self, self, 1, rank, rank});
}

static void close_executable(struct function_row *row, struct row_scatter *scatter)
{
    scatter_close(&scatter->self);
    scatter_close(&scatter->total);
    if (scatter->spread.max > 0)
        spread_join(&row->spread, &scatter->spread);
    scatter->spread = (struct spread){0};
}

/* Wilson's interval for the samples, widened by the choice of ranks. */
static void set_interval(struct estimate *share, double samples, double rank_variance)
{
    double p = share->value, z2 = Z95 * Z95;
    double centre = (p + z2 / (2 * samples)) / (1 + z2 / samples);
    double noise = sqrt(p * (1 - p) / samples + z2 / (4 * samples * samples)) / (1 + z2 / samples);
    double half = Z95 * sqrt(noise * noise + rank_variance);
    share->low = CLAMP(centre - half, 0, p);
    share->high = CLAMP(centre + half, p, 1);
}

static bool ends_executable(const GArray *members, guint index)
{
    const struct member *member = &g_array_index(members, struct member, index);
    return index + 1 == members->len ||
           member[1].samples->rank->executable != member->samples->rank->executable;
}

static const struct cpu_tally *own_tally(struct job_samples *samples, const struct member *member)
{
    cpu_tally_reset(&samples->spare_tally, samples->graph, TALLY_FUNCTIONS);
    cpu_tally_add(&samples->spare_tally, member->samples->hits, member->samples->hit_count, 1);
    cpu_tally_finish(&samples->spare_tally);
    return &samples->spare_tally;
}

static void compare_members(struct profile *profile, struct job_samples *samples,
                            const GArray *members)
{
    guint count = profile->rows->len;
    struct function_row *rows = (void *)profile->rows->data;
    g_autofree struct row_scatter *scatters = g_new0(struct row_scatter, count);
    struct scatter whole = {0};
    double squares = 0, seconds = profile->tally->seconds;
    for (guint m = 0; m < members->len; m++) {
        const struct member *member = &g_array_index(members, struct member, m);
        bool alone = members->len == 1 && member->stands_for == 1;
        const struct cpu_tally *own = alone ? profile->tally : own_tally(samples, member);
        squares += member->stands_for * member->stands_for * member->samples->seconds_squares;
        scatter_add(&whole, member, own->seconds);
        for (guint i = 0; i < count; i++)
            add_member(&rows[i], &scatters[i], member, own);
        if (!ends_executable(members, m))
            continue;
        scatter_close(&whole);
        for (guint i = 0; i < count; i++)
            close_executable(&rows[i], &scatters[i]);
    }
    double half = Z95 * sqrt(whole.variance), squared = seconds * seconds;
    profile->seconds = (struct estimate){seconds, MAX(0, seconds - half), seconds + half};
    double effective_samples = squares > 0 ? squared / squares : 1;
    for (guint i = 0; i < count; i++) {
        set_interval(&rows[i].self_share, effective_samples, scatters[i].self.variance / squared);
        set_interval(&rows[i].total_share, effective_samples, scatters[i].total.variance / squared);
    }
}

static void add_rows(struct profile *profile, GHashTable *listed, const struct sums *by,
                     guint limit)
{
    const struct cpu_tally *tally = profile->tally;
    g_autoptr(GArray) largest = sums_largest(by, limit);
    for (guint i = 0; i < largest->len; i++) {
        guint index = g_array_index(largest, guint, i);
        struct function_row row = {
            .function = profile->graph->functions->pdata[index],
            .self_share.value = MIN(1, sums_get(&tally->self, index) / tally->seconds),
            .total_share.value = MIN(1, sums_get(&tally->total, index) / tally->seconds),
        };
        if (g_hash_table_add(listed, (gpointer)row.function))
            g_array_append_val(profile->rows, row);
    }
}

static gint compare_rows(gconstpointer left, gconstpointer right)
{
    const struct function_row *a = left, *b = right;
    double lead = a->self_share.value - b->self_share.value;
    if (lead == 0)
        lead = a->total_share.value - b->total_share.value;
    return (lead < 0) - (lead > 0);
}

/* `rows` holds them by function index, here and below. */
static void find_hottest_lines(const struct profile *profile, struct function_row *const *rows)
{
    const struct sums *lines = &profile->tally->lines;
    for (guint i = 0; i < lines->count; i++) {
        const struct source_line *line = profile->graph->lines->pdata[lines->touched[i]];
        struct function_row *row = rows[line->function->index];
        if (row != NULL &&
            (row->hottest == NULL || sums_precedes(lines, line->index, row->hottest->index)))
            row->hottest = line;
    }
}

static void offer_neighbour(struct neighbours *list, const struct sums *calls, guint call)
{
    guint at = list->count;
    for (; at > 0 && sums_precedes(calls, call, list->calls[at - 1]); at--)
        list->calls[at] = list->calls[at - 1];
    list->calls[at] = call;
    list->count = MIN(list->count + 1, MAX_NEIGHBOURS);
}

static void find_neighbours(const struct profile *profile, struct function_row *const *rows)
{
    const struct sums *calls = &profile->tally->calls;
    for (guint i = 0; i < calls->count; i++) {
        const struct call *call = profile->graph->calls->pdata[calls->touched[i]];
        if (rows[call->callee->index] != NULL)
            offer_neighbour(&rows[call->callee->index]->callers, calls, call->index);
        if (rows[call->caller->index] != NULL)
            offer_neighbour(&rows[call->caller->index]->callees, calls, call->index);
    }
}

static void fill_rows(const struct profile *profile)
{
    struct function_row **rows = g_new0(struct function_row *, profile->graph->functions->len);
    for (guint i = 0; i < profile->rows->len; i++) {
        struct function_row *row = &g_array_index(profile->rows, struct function_row, i);
        rows[row->function->index] = row;
    }
    find_hottest_lines(profile, rows);
    find_neighbours(profile, rows);
    g_free(rows);
}

struct profile profile_make(struct job_samples *samples, const GArray *members, guint row_limit,
                            bool with_tree)
{
    struct profile profile = {samples->graph, &samples->tally,
                              .rows = g_array_new(FALSE, FALSE, sizeof(struct function_row))};
    cpu_tally_reset(&samples->tally, samples->graph,
                    with_tree ? TALLY_TREE : TALLY_LINES_AND_CALLS);
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = &g_array_index(members, struct member, i);
        (members->len > 1 ? cpu_tally_pool : cpu_tally_add)(
            &samples->tally, member->samples->hits, member->samples->hit_count, member->stands_for);
    }
    cpu_tally_finish(&samples->tally);

    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    add_rows(&profile, listed, &samples->tally.self, row_limit);
    add_rows(&profile, listed, &samples->tally.total, row_limit / 4);
    g_array_sort(profile.rows, compare_rows);
    fill_rows(&profile);
    compare_members(&profile, samples, members);
    return profile;
}
