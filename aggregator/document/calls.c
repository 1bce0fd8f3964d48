#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/statistics/table.h"
#include "aggregator/symbols.h"

/* One call over several executables. */
struct call_row {
    const struct call_info *call;
    uint64_t count;
    struct estimate seconds;
    enum time_basis basis;
    bool has_unsampled_executable; /* one made the call, but none of its sampled ranks did */
    const struct table_row *timed; /* NULL if no sampled rank timed it */
    uint64_t sizes[SIZE_BINS];
};

static void rows_by_call(const struct rank *rank, struct tabulation *tabulation)
{
    for (guint i = 0; i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        tabulation_add(tabulation, (struct row_key){site->call, NULL}, &site->figures);
    }
}

static void rows_by_site(const struct rank *rank, struct tabulation *tabulation)
{
    for (guint i = 0; i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        tabulation_add(tabulation, (struct row_key){site->call, site->place}, &site->figures);
    }
}

static void add_sizes(struct call_row *rows, const struct sample *sample, const GArray *all_sizes)
{
    for (guint i = 0; i < all_sizes->len; i++) {
        const struct bundle_sizes *sizes = &g_array_index(all_sizes, struct bundle_sizes, i);
        if (sizes->call == NULL || bundle_call_index(sizes->call) >= sample->all_mpi)
            continue;
        for (int bin = 0; bin < SIZE_BINS; bin++)
            rows[bundle_call_index(sizes->call)].sizes[bin] += sizes->bins[bin];
    }
}

static void add_sample(struct call_row *rows, const struct sample *sample)
{
    for (guint i = 0; i < sample->all_mpi; i++) {
        const struct call_total *total = &sample->totals[i];
        if (total->count == 0)
            continue;
        rows[i].count += total->count;
        rows[i].seconds = estimate_sum(rows[i].seconds, total->seconds);
        rows[i].basis = MAX(rows[i].basis, total->basis);
        rows[i].has_unsampled_executable |= total->rest_count > 0 && total->sampled_count == 0;
    }
    for (guint i = 0; i < sample->ranks->len; i++)
        add_sizes(rows, sample, ((const struct rank *)sample->ranks->pdata[i])->timings->sizes);
}

static json_t *describe_sizes(const uint64_t bins[SIZE_BINS])
{
    json_t *sizes = json_array();
    for (int bin = 0; bin < SIZE_BINS; bin++) {
        json_int_t end = (json_int_t)1 << bin;
        if (bins[bin] > 0)
            json_array_append_new(
                sizes, json_pack("{sIsosI}", "min_bytes", end / 2, "max_bytes",
                                 bin < SIZE_BINS - 1 ? json_integer(end - 1) : json_null(), "count",
                                 (json_int_t)bins[bin]));
    }
    return sizes;
}

void describe_sampled_part(const struct table_row *row, const char *count_key, json_t *json)
{
    const double *sampled = row->sampled.of;
    json_object_set_new(json, "sampled",
                        json_pack("{sosososo}", count_key, json_count(sampled[FIGURE_COUNT]),
                                  "seconds", json_figure(sampled[FIGURE_SECONDS]), "bytes_sent",
                                  json_count(sampled[FIGURE_SENT]), "bytes_received",
                                  json_count(sampled[FIGURE_RECEIVED])));
}

/* `row` may be NULL. With `is_partial` it lacks ranks that it could not stand for. */
static void set_transfers(json_t *json, const struct table_row *row, bool is_partial)
{
    static const char *const keys[FIGURES] = {[FIGURE_SENT] = "bytes_sent",
                                              [FIGURE_RECEIVED] = "bytes_received",
                                              [FIGURE_FAILED_POLLS] = "failed_polls"};
    bool all_known = true;
    for (int figure = FIGURE_SENT; figure < FIGURES; figure++) {
        struct estimate estimate = row == NULL || is_partial ? NOT_MEASURED : row->of[figure];
        json_set_count_estimate(json, keys[figure], estimate);
        all_known &= !isnan(estimate.value);
    }
    json_object_set_new(json, "max_seconds",
                        json_figure(row != NULL ? row->sampled.max_seconds : NAN));
    if (row != NULL && (!all_known || isnan(row->of[FIGURE_SECONDS].value)))
        describe_sampled_part(row, "count", json);
}

static const char *family_name(uint8_t family)
{
    static const char *const names[] = {
        [FAMILY_STARTUP] = "startup",           [FAMILY_POINT_TO_POINT] = "point_to_point",
        [FAMILY_COMPLETION] = "completion",     [FAMILY_COLLECTIVE] = "collective",
        [FAMILY_ONE_SIDED] = "one_sided",       [FAMILY_IO] = "io",
        [FAMILY_COMMUNICATOR] = "communicator", [FAMILY_DATATYPE] = "datatype",
    };
    return family < G_N_ELEMENTS(names) ? names[family] : "other";
}

/* No call takes no time: it was not timed, and too short for a look to meet it. */
static bool has_seconds(const struct call_row *row)
{
    return row->seconds.value > 0 || (row->timed != NULL && row->seconds.high == 0);
}

static json_t *describe_call(const struct call_row *row)
{
    static const char *const bases[] = {
        [BASIS_TIMED] = "timed", [BASIS_SAMPLE] = "estimated", [BASIS_LOOKS] = "looks"};
    json_t *json = json_pack("{sosssI}", "name", json_text(row->call->name), "family",
                             family_name(row->call->family), "count", (json_int_t)row->count);
    json_set_estimate(json, "seconds", has_seconds(row) ? row->seconds : NOT_MEASURED);
    json_object_set_new(json, "basis", json_text(has_seconds(row) ? bases[row->basis] : NULL));
    static const struct table_row moves_nothing = {.sampled.max_seconds = NAN};
    set_transfers(json, row->call->family == FAMILY_STARTUP ? &moves_nothing : row->timed,
                  row->has_unsampled_executable);
    json_object_set_new(json, "sizes", describe_sizes(row->sizes));
    return json;
}

/* Start-up is no part of MPI time, and comes last. */
static double cost_of(const struct call_row *row)
{
    if (row->call->family == FAMILY_STARTUP)
        return -1;
    if (has_seconds(row))
        return row->seconds.value;
    return row->timed != NULL ? row->timed->sampled.of[FIGURE_SECONDS] : 0;
}

static int compare_calls(const void *left, const void *right)
{
    const struct call_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(cost_of(b), cost_of(a));
    if (order == 0)
        order = COMPARE(b->count, a->count);
    return order != 0 ? order : strcmp(a->call->name, b->call->name);
}

static json_t *list_calls(const struct job *job, struct executable *const *executables,
                          size_t count)
{
    struct call_row *rows = g_new0(struct call_row, job->call_limit);
    for (size_t i = 0; i < count; i++)
        add_sample(rows, executables[i]->sample);
    g_autoptr(GPtrArray) timed = tabulate(executables, count, rows_by_call);
    for (guint i = 0; i < timed->len; i++) {
        const struct table_row *row = timed->pdata[i];
        rows[bundle_call_index(row->key.call)].timed = row;
    }
    g_autoptr(GPtrArray) made = g_ptr_array_new();
    for (guint i = 0; i < job->call_limit; i++) {
        rows[i].call = job->calls[i];
        if (rows[i].count > 0)
            g_ptr_array_add(made, &rows[i]);
    }
    g_ptr_array_sort(made, compare_calls);
    json_t *calls = json_array();
    for (guint i = 0; i < made->len; i++)
        json_array_append_new(calls, describe_call(made->pdata[i]));
    g_free(rows);
    return calls;
}

static json_t *describe_site(const struct table_row *row)
{
    const struct place *place = row->key.subject;
    json_t *json = json_pack("{so}", "call", json_text(row->key.call->name));
    json_set_place(json, place);
    if (place == NULL)
        json_object_set_new(json, "function", json_string(OTHER_ROW));
    json_object_set_new(json, "inlined_into",
                        place != NULL ? describe_frames(place, 1) : json_array());
    json_set_count_estimate(json, "count", row->of[FIGURE_COUNT]);
    json_set_estimate(json, "seconds", row->of[FIGURE_SECONDS]);
    set_transfers(json, row, false);
    json_object_set_new(json, "sampled_by", json_integer(row->sampled_by));
    return json;
}

void describe_calls(const struct run *run, struct executable *const *executables, size_t count,
                    json_t *json)
{
    json_object_set_new(json, "calls", list_calls(run->job, executables, count));
    g_autoptr(GPtrArray) rows = tabulate(executables, count, rows_by_site);
    json_t *sites = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(sites, describe_site(rows->pdata[i]));
    json_object_set_new(json, "sites", sites);
}
