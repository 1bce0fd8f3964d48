#include <math.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/statistics/rank_time.h"

#define MAX_ACTIVITY_ROWS 128
#define MAX_RANK_BINS 512
#define MAX_MATRIX_BINS 128
#define MAX_NODE_LOADS 64

struct binning {
    int32_t ranks_per_bin, bins;
};

static struct binning bin_ranks(const struct run *run, int32_t max_bins)
{
    int32_t ranks_per_bin = (run->size - 1) / max_bins + 1;
    return (struct binning){ranks_per_bin, (run->size - 1) / ranks_per_bin + 1};
}

struct activity_cell {
    double percent_seconds, seconds;
};

static void add_activity(struct activity_cell row[BUNDLE_SERIES_BINS], const struct looks *looks,
                         double column_seconds)
{
    for (uint32_t bin = 0; bin < looks->bins; bin++) {
        if (looks->percent_inside[bin] > 100)
            continue;
        struct activity_cell *cell =
            &row[(size_t)((bin + 0.5) * looks->bin_seconds / column_seconds)];
        cell->percent_seconds += (double)looks->percent_inside[bin] * looks->bin_seconds;
        cell->seconds += looks->bin_seconds;
    }
}

static json_t *activity_row(const struct run *run, const struct activity_cell *cells, int columns)
{
    json_t *row = json_array();
    for (const struct activity_cell *cell = cells; cell < cells + columns; cell++) {
        double share = cell->seconds > 0 ? cell->percent_seconds / cell->seconds / 100 : NAN;
        json_array_append_new(row, json_count(100 * unbiased_share(&run->look_bias, share)));
    }
    return row;
}

/* Each rank's time counts from its own end of MPI_Init: that is closer to one instant than the
 * nodes' clocks are. */
static json_t *describe_activity(const struct run *run)
{
    double column_seconds = 0, span = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct looks *looks = &((const struct rank *)run->ranks->pdata[i])->looks;
        column_seconds = MAX(column_seconds, looks->bin_seconds);
        span = MAX(span, (double)looks->bin_seconds * looks->bins);
    }
    if (span == 0)
        return json_null();
    struct binning binning = bin_ranks(run, MAX_ACTIVITY_ROWS);
    struct activity_cell *cells = g_new0(struct activity_cell, binning.bins * BUNDLE_SERIES_BINS);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        add_activity(cells + rank->rank / binning.ranks_per_bin * BUNDLE_SERIES_BINS, &rank->looks,
                     column_seconds);
    }
    int columns = (int)CLAMP(ceil(span / column_seconds - 1e-6), 1, BUNDLE_SERIES_BINS);
    json_t *rows = json_array();
    for (int32_t bin = 0; bin < binning.bins; bin++)
        json_array_append_new(rows, activity_row(run, cells + bin * BUNDLE_SERIES_BINS, columns));
    g_free(cells);
    return json_pack("{sisoso}", "ranks_per_bin", binning.ranks_per_bin, "seconds_per_column",
                     json_figure(column_seconds), "mpi_percent", rows);
}

struct range {
    double count, least, sum, most;
};

static void add_to_range(struct range *range, double value)
{
    if (isnan(value))
        return;
    range->least = range->count == 0 ? value : MIN(range->least, value);
    range->most = MAX(range->most, value);
    range->sum += value;
    range->count++;
}

static json_t *list_ranges(const struct range *ranges, int32_t count)
{
    json_t *list = json_array();
    for (const struct range *range = ranges; range < ranges + count; range++)
        json_array_append_new(list, range->count == 0
                                        ? json_null()
                                        : json_pack("[ooo]", json_figure(range->least),
                                                    json_figure(range->sum / range->count),
                                                    json_figure(range->most)));
    return list;
}

static json_t *describe_rank_bins(const struct run *run)
{
    struct binning binning = bin_ranks(run, MAX_RANK_BINS);
    struct range compute[MAX_RANK_BINS] = {0}, mpi[MAX_RANK_BINS] = {0};
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        int32_t bin = rank->rank / binning.ranks_per_bin;
        add_to_range(&compute[bin], rank->compute_seconds);
        add_to_range(&mpi[bin], rank->seconds - rank->compute_seconds);
    }
    return json_pack("{sisoso}", "ranks_per_bin", binning.ranks_per_bin, "compute_seconds",
                     list_ranges(compute, binning.bins), "mpi_seconds",
                     list_ranges(mpi, binning.bins));
}

struct matrix {
    struct binning binning;
    struct pair_traffic *cells;
};

static void add_to_matrix(void *data, struct pair_traffic pair)
{
    const struct matrix *matrix = data;
    int32_t from = pair.from / matrix->binning.ranks_per_bin;
    int32_t to = pair.to / matrix->binning.ranks_per_bin;
    struct pair_traffic *cell = &matrix->cells[from * matrix->binning.bins + to];
    *cell =
        (struct pair_traffic){from, to, cell->messages + pair.messages, cell->bytes + pair.bytes};
}

static json_t *describe_matrix(const struct run *run)
{
    struct binning binning = bin_ranks(run, MAX_MATRIX_BINS);
    struct pair_traffic *cells = g_new0(struct pair_traffic, binning.bins * binning.bins);
    for_each_pair(run, add_to_matrix, &(struct matrix){binning, cells});
    json_t *list = json_array();
    for (const struct pair_traffic *cell = cells; cell < cells + binning.bins * binning.bins;
         cell++) {
        if (cell->messages > 0)
            json_array_append_new(list,
                                  json_pack("[iiII]", cell->from, cell->to,
                                            (json_int_t)cell->messages, (json_int_t)cell->bytes));
    }
    g_free(cells);
    return json_pack("{siso}", "ranks_per_bin", binning.ranks_per_bin, "cells", list);
}

struct node_load {
    const struct node *node;
    guint ranks;
    double seconds, compute_seconds;
};

static int compare_loads(const void *left, const void *right)
{
    const struct node_load *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->compute_seconds / b->ranks, a->compute_seconds / a->ranks);
}

static json_t *list_node_loads(const struct run *run)
{
    g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) loads = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (isnan(rank->mpi_seconds))
            continue;
        struct node_load *load = g_hash_table_lookup(by_node, rank->node);
        if (load == NULL) {
            load = g_new0(struct node_load, 1);
            load->node = rank->node;
            g_hash_table_insert(by_node, rank->node, load);
            g_ptr_array_add(loads, load);
        }
        load->ranks++;
        load->seconds += rank->seconds;
        load->compute_seconds += rank->compute_seconds;
    }
    g_ptr_array_sort(loads, compare_loads);
    json_t *list = json_array();
    for (guint i = 0; i < MIN(loads->len, MAX_NODE_LOADS); i++) {
        const struct node_load *load = loads->pdata[i];
        json_array_append_new(
            list, json_pack("{sosisoso}", "host", json_text(load->node->host), "rank_count",
                            (int)load->ranks, "compute_seconds",
                            json_figure(load->compute_seconds / load->ranks), "mpi_share",
                            json_figure(1 - load->compute_seconds / load->seconds)));
    }
    return list;
}

void describe_views(const struct run *run, json_t *json)
{
    json_object_set_new(json, "node_loads", list_node_loads(run));
    json_object_set_new(json, "activity", describe_activity(run));
    json_object_set_new(json, "rank_bins", describe_rank_bins(run));
    json_object_set_new(json, "matrix", describe_matrix(run));
}
