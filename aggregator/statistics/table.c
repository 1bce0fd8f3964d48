#include "aggregator/statistics/table.h"

#include "aggregator/process.h"

struct working_row {
    struct table_row row;
    guint order; /* of appearance, which settles ties */
    const struct rank *last_rank;

    /* Of the current executable: */
    bool is_listed;
    struct figures sampled;
    struct {
        double y, xy, yy;
    } sums[FIGURES];

    /* Of the current draw: */
    bool is_drawn;
    double drawn[FIGURES];
};

/* What a call's rows are scaled by: its count, and for their seconds its seconds. */
enum {
    BY_COUNT,
    BY_SECONDS,
    SCALES
};

struct call_scale {
    struct ratio_sums sums[SCALES]; /* without y */
    double drawn[SCALES];           /* in the current draw */
};

struct tabulation {
    GHashTable *rows_by_key;
    GPtrArray *rows, *listed_rows, *drawn_rows;
    const struct sample *sample;
    struct call_scale *scales; /* like sample->totals */
    const struct rank *rank;
};

static guint hash_key(const void *data)
{
    const struct row_key *key = data;
    return g_direct_hash(key->call) * 31 + g_direct_hash(key->subject);
}

static gboolean equal_keys(const void *left, const void *right)
{
    const struct row_key *a = left, *b = right;
    return a->call == b->call && a->subject == b->subject;
}

void tabulation_add(struct tabulation *tabulation, struct row_key key,
                    const struct figures *figures)
{
    struct working_row *row = g_hash_table_lookup(tabulation->rows_by_key, &key);
    if (row == NULL) {
        row = g_new0(struct working_row, 1);
        row->row.key = key;
        row->order = tabulation->rows->len;
        g_ptr_array_add(tabulation->rows, row);
        g_hash_table_add(tabulation->rows_by_key, &row->row.key);
    }
    if (!row->is_listed)
        g_ptr_array_add(tabulation->listed_rows, row);
    row->is_listed = true;
    row->row.sampled_by += row->last_rank != tabulation->rank;
    row->last_rank = tabulation->rank;
    figures_add(&row->sampled, figures);
    if (tabulation->rank->timings->draw == NOT_DRAWN)
        return;
    if (!row->is_drawn)
        g_ptr_array_add(tabulation->drawn_rows, row);
    row->is_drawn = true;
    for (int figure = 0; figure < FIGURES; figure++)
        row->drawn[figure] += figures->of[figure];
}

static guint call_index(const struct tabulation *tabulation, const struct working_row *row)
{
    const struct call_info *call = row->row.key.call;
    return call != NULL ? bundle_call_index(call) : tabulation->sample->all_mpi;
}

static int scale_of(int figure)
{
    return figure == FIGURE_SECONDS ? BY_SECONDS : BY_COUNT;
}

static void add_to_draw(struct tabulation *tabulation, const struct rank *rank)
{
    for (guint i = 0; i < rank->call_count; i++) {
        struct call_scale *scale = &tabulation->scales[rank->calls[i].call];
        scale->drawn[BY_COUNT] += (double)rank->calls[i].count;
        scale->drawn[BY_SECONDS] += rank->calls[i].seconds;
    }
    tabulation->scales[tabulation->sample->all_mpi].drawn[BY_COUNT]++;
    tabulation->scales[tabulation->sample->all_mpi].drawn[BY_SECONDS] += rank->mpi_seconds;
}

static void close_draw(struct tabulation *tabulation)
{
    for (guint i = 0; i < tabulation->drawn_rows->len; i++) {
        struct working_row *row = tabulation->drawn_rows->pdata[i];
        const struct call_scale *scale = &tabulation->scales[call_index(tabulation, row)];
        for (int figure = 0; figure < FIGURES; figure++) {
            double y = row->drawn[figure];
            row->sums[figure].y += y;
            row->sums[figure].xy += y * scale->drawn[scale_of(figure)];
            row->sums[figure].yy += y * y;
            row->drawn[figure] = 0;
        }
        row->is_drawn = false;
    }
    g_ptr_array_set_size(tabulation->drawn_rows, 0);
    for (guint i = 0; i <= tabulation->sample->all_mpi; i++) {
        struct call_scale *scale = &tabulation->scales[i];
        bool made_the_call = scale->drawn[BY_COUNT] > 0;
        for (int by = 0; made_the_call && by < SCALES; by++) {
            scale->sums[by].draws++;
            scale->sums[by].x += scale->drawn[by];
            scale->sums[by].xx += scale->drawn[by] * scale->drawn[by];
            scale->drawn[by] = 0;
        }
    }
}

static struct estimate rest_seconds(const struct call_total *total, const struct ratio_sums *sums)
{
    struct estimate whole = total->rest_seconds;
    struct estimate part = ratio_estimate(sums, whole.value);
    if (isnan(part.value))
        return part;
    /* The errors of the row's share and of the call's time add up. */
    struct estimate call_error = {0, whole.low - whole.value, whole.high - whole.value};
    return estimate_clamped(estimate_sum(part, estimate_scaled(call_error, sums->y / sums->x)), 0,
                            MAX(whole.high, part.value));
}

static bool is_always_zero(const struct call_info *call, int figure)
{
    if (call == NULL || figure == FIGURE_COUNT)
        return false;
    if (figure == FIGURE_FAILED_POLLS)
        return (call->traits & TRAIT_POLL) == 0;
    return call->family == FAMILY_COMPLETION || call->pattern == PATTERN_BARRIER;
}

static struct estimate rest_of(const struct tabulation *tabulation, const struct working_row *row,
                               int figure)
{
    const struct call_info *call = row->row.key.call;
    guint index = call_index(tabulation, row);
    const struct call_total *total = &tabulation->sample->totals[index];
    struct ratio_sums sums = tabulation->scales[index].sums[scale_of(figure)];
    sums.y = row->sums[figure].y;
    sums.xy = row->sums[figure].xy;
    sums.yy = row->sums[figure].yy;
    if (total->rest_count == 0)
        return exactly(0);
    if (figure == FIGURE_SECONDS)
        return rest_seconds(total, &sums);
    if (is_always_zero(call, figure))
        return exactly(0);
    struct estimate rest = ratio_estimate(&sums, total->rest_count);
    if (call == NULL || (figure != FIGURE_COUNT && figure != FIGURE_FAILED_POLLS))
        return rest;

    return estimate_clamped(rest, 0, total->rest_count);
}

static void close_executable(struct tabulation *tabulation)
{
    for (guint i = 0; i < tabulation->listed_rows->len; i++) {
        struct working_row *row = tabulation->listed_rows->pdata[i];
        for (int figure = 0; figure < FIGURES; figure++) {
            double variance = figure == FIGURE_SECONDS ? row->sampled.seconds_variance : 0;
            struct estimate own =
                estimate_sum(estimate_with_variance(row->sampled.of[figure], variance),
                             rest_of(tabulation, row, figure));
            row->row.of[figure] = estimate_sum(row->row.of[figure], own);
        }
        figures_add(&row->row.sampled, &row->sampled);
        *row = (struct working_row){.row = row->row, .order = row->order};
    }
    g_ptr_array_set_size(tabulation->listed_rows, 0);
}

static void add_executable(struct tabulation *tabulation, const struct sample *sample,
                           row_source source)
{
    tabulation->sample = sample;
    tabulation->scales = g_new0(struct call_scale, sample->all_mpi + 1);
    int64_t open_draw = NOT_DRAWN;
    for (guint i = 0; i < sample->ranks->len; i++) {
        const struct rank *rank = tabulation->rank = sample->ranks->pdata[i];
        if (rank->timings->draw != NOT_DRAWN) {
            if (rank->timings->draw != open_draw)
                close_draw(tabulation);
            open_draw = rank->timings->draw;
            add_to_draw(tabulation, rank);
        }
        source(rank, tabulation);
    }
    close_draw(tabulation);
    close_executable(tabulation);
    g_free(tabulation->scales);
}

static double cost(const struct table_row *row, int figure)
{
    return isnan(row->of[figure].value) ? row->sampled.of[figure] : row->of[figure].value;
}

static int compare_rows(const void *left, const void *right)
{
    const struct working_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(cost(&b->row, FIGURE_SECONDS), cost(&a->row, FIGURE_SECONDS));
    if (order == 0)
        order = COMPARE(cost(&b->row, FIGURE_SENT), cost(&a->row, FIGURE_SENT));
    return order != 0 ? order : COMPARE(a->order, b->order);
}

GPtrArray *tabulate(struct executable *const *executables, size_t count, row_source source)
{
    g_autoptr(GHashTable) rows_by_key = g_hash_table_new(hash_key, equal_keys);
    g_autoptr(GPtrArray) listed_rows = g_ptr_array_new();
    g_autoptr(GPtrArray) drawn_rows = g_ptr_array_new();
    struct tabulation tabulation = {.rows_by_key = rows_by_key,
                                    .rows = g_ptr_array_new_with_free_func(g_free),
                                    .listed_rows = listed_rows,
                                    .drawn_rows = drawn_rows};
    for (size_t i = 0; i < count; i++)
        add_executable(&tabulation, executables[i]->sample, source);
    g_ptr_array_sort(tabulation.rows, compare_rows);
    return tabulation.rows;
}
