#include "aggregator/diff/changes.h"

#include <math.h>
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/statistics/estimate.h"

/* One run's part of a row. */
struct amount {
    json_t *source; /* the report's row; NULL if the run has none */
    double line;
    struct estimate seconds, count;
};

/* How to read one of a run's tables. */
struct reading {
    json_t *rows;
    const char *call_key;
    bool by_line;
    const char *seconds_key;
    struct estimate scale; /* to figures per rank */
    bool exhaustive;       /* a row that it lacks is truly nothing */
};

/* The rows of both runs that agree in routine, function and file: one amount a line. */
struct group {
    GArray *sides[2];
};

/* Of two figures that are not negative, and whose errors are independent. */
static struct estimate product(struct estimate a, struct estimate b)
{
    double value = a.value * b.value;
    return (struct estimate){
        value, value - hypot((a.value - a.low) * b.value, (b.value - b.low) * a.value),
        value + hypot((a.high - a.value) * b.value, (b.high - b.value) * a.value)};
}

/* Rows of one run share their sampled ranks, so their errors may add up in full. */
static struct estimate sum(struct estimate a, struct estimate b)
{
    return (struct estimate){a.value + b.value, a.low + b.low, a.high + b.high};
}

/* The errors of two runs are independent. */
static struct estimate difference(struct estimate from, struct estimate to)
{
    double change = to.value - from.value;
    return (struct estimate){change, change - hypot(to.value - to.low, from.high - from.value),
                             change + hypot(to.high - to.value, from.value - from.low)};
}

static void group_destroy(void *data)
{
    struct group *group = data;
    g_array_unref(group->sides[0]);
    g_array_unref(group->sides[1]);
    g_free(group);
}

/* Leaves out a site's folder, since two builds may well lie in different ones, and a function's
 * file, since that is the file of its hottest line. */
static struct group *group_of(GTree *groups, const struct reading *reading, json_t *row)
{
    const char *call = json_get_text(row, reading->call_key);
    const char *function = json_get_text(row, "function"), *file = json_get_text(row, "file");
    g_autofree char *name = g_path_get_basename(file != NULL && reading->by_line ? file : "");
    g_autofree char *key =
        g_strjoin("\n", call != NULL ? call : "", function != NULL ? function : "", name, NULL);
    struct group *group = g_tree_lookup(groups, key);
    if (group == NULL) {
        group = g_new(struct group, 1);
        for (int side = 0; side < 2; side++)
            group->sides[side] = g_array_new(FALSE, FALSE, sizeof(struct amount));
        g_tree_insert(groups, g_steal_pointer(&key), group);
    }
    return group;
}

static void add_row(GArray *amounts, const struct reading *reading, json_t *row)
{
    struct amount amount = {
        .source = row,
        .line = reading->by_line ? fmax(json_get_number(row, "line"), 0) : 0,
        .seconds = product(json_get_estimate(row, reading->seconds_key), reading->scale),
        .count = product(json_get_estimate(row, "count"), reading->scale),
    };
    guint place = 0;
    while (place < amounts->len && g_array_index(amounts, struct amount, place).line < amount.line)
        place++;
    if (place == amounts->len || g_array_index(amounts, struct amount, place).line > amount.line) {
        g_array_insert_val(amounts, place, amount);
        return;
    }
    struct amount *same_line = &g_array_index(amounts, struct amount, place);
    same_line->seconds = sum(same_line->seconds, amount.seconds);
    same_line->count = sum(same_line->count, amount.count);
}

struct pairing {
    const struct reading *readings;
    GPtrArray *rows;
};

static void set_amount(json_t *row, const char *side, const struct amount *amount)
{
    g_autofree char *seconds = g_strconcat("seconds_", side, NULL);
    g_autofree char *count = g_strconcat("count_", side, NULL);
    json_set_estimate(row, seconds, amount->seconds);
    json_set_estimate(row, count, amount->count);
}

static void add_pair(struct pairing *pairing, const struct amount *a, const struct amount *b)
{
    struct amount pair[2];
    for (int side = 0; side < 2; side++) {
        const struct amount *given = side == 0 ? a : b;
        struct estimate lacking = pairing->readings[side].exhaustive ? exactly(0) : exactly(NAN);
        pair[side] = given != NULL ? *given : (struct amount){.seconds = lacking, .count = lacking};
    }
    json_t *source = pair[b != NULL].source;
    json_t *row = json_pack("{so so so so ss?}", "call",
                            json_text(json_get_text(source, pairing->readings->call_key)),
                            "function", json_text(json_get_text(source, "function")), "file",
                            json_text(json_get_text(source, "file")), "line",
                            json_count(json_get_number(source, "line")), "only_in",
                            a == NULL   ? "b"
                            : b == NULL ? "a"
                                        : NULL);
    set_amount(row, "a", &pair[0]);
    set_amount(row, "b", &pair[1]);
    json_set_estimate(row, "change", difference(pair[0].seconds, pair[1].seconds));
    g_ptr_array_add(pairing->rows, row);
}

/* An edit moves lines. So where a function makes a call from as many lines in both runs, they
 * pair off in order, and only otherwise by number. */
static gboolean pair_group(G_GNUC_UNUSED void *key, void *value, void *data)
{
    const struct group *group = value;
    const GArray *in_a = group->sides[0], *in_b = group->sides[1];
    for (guint i = 0, j = 0; i < in_a->len || j < in_b->len;) {
        const struct amount *a = i < in_a->len ? &g_array_index(in_a, struct amount, i) : NULL;
        const struct amount *b = j < in_b->len ? &g_array_index(in_b, struct amount, j) : NULL;
        bool by_number = a != NULL && b != NULL && in_a->len != in_b->len;
        if (by_number && a->line < b->line)
            b = NULL;
        else if (by_number && a->line > b->line)
            a = NULL;
        add_pair(data, a, b);
        i += a != NULL;
        j += b != NULL;
    }
    return FALSE;
}

/* A row that only one run saw weighs what it has there. */
static double weight_of(const json_t *row)
{
    return fabs(fmax(json_get_number(row, "seconds_b"), 0) -
                fmax(json_get_number(row, "seconds_a"), 0));
}

static int compare_weight(const void *a, const void *b)
{
    double first = weight_of(*(json_t *const *)a), second = weight_of(*(json_t *const *)b);
    return (first < second) - (first > second);
}

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

static json_t *changes_between(struct reading a, struct reading b)
{
    const struct reading readings[] = {a, b};
    if (json_array_size(a.rows) == 0 || json_array_size(b.rows) == 0)
        return json_null();
    g_autoptr(GTree) groups = g_tree_new_full(compare_keys, NULL, g_free, group_destroy);
    for (int side = 0; side < 2; side++) {
        size_t i;
        json_t *row;
        json_array_foreach(readings[side].rows, i, row)
            add_row(group_of(groups, &readings[side], row)->sides[side], &readings[side], row);
    }
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_tree_foreach(groups, pair_group, &(struct pairing){readings, rows});
    g_ptr_array_sort(rows, compare_weight);
    json_t *table = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(table, rows->pdata[i]);
    return table;
}

static struct reading calls_of(json_t *run)
{
    double missing = fmax(json_get_number(json_object_get(run, "missing_ranks"), "rank_count"), 0);
    return (struct reading){.rows = json_object_get(run, "calls"),
                            .call_key = "name",
                            .seconds_key = "seconds",
                            .scale = exactly(1 / (json_get_number(run, "ranks") - missing)),
                            .exhaustive = missing == 0};
}

static struct reading sites_of(json_t *run)
{
    struct reading reading = calls_of(run);
    size_t sampled = json_array_size(json_object_get(run, "sampled_ranks"));
    reading.rows = json_object_get(run, "sites");
    reading.call_key = "call";
    reading.by_line = true;
    reading.exhaustive = (double)sampled == json_get_number(run, "ranks");
    return reading;
}

/* By shares, since they carry the intervals. */
static struct reading functions_of(json_t *run)
{
    json_t *profile = json_object_get(run, "cpu_profile");
    return (struct reading){.rows = json_object_get(run, "hotspots"),
                            .call_key = "call",
                            .seconds_key = "self_share",
                            .scale =
                                product(json_get_estimate(profile, "seconds"),
                                        exactly(1 / json_get_number(profile, "covered_ranks")))};
}

json_t *changes_by_call(json_t *run_a, json_t *run_b)
{
    return changes_between(calls_of(run_a), calls_of(run_b));
}

json_t *changes_by_site(json_t *run_a, json_t *run_b)
{
    return changes_between(sites_of(run_a), sites_of(run_b));
}

json_t *changes_by_function(json_t *run_a, json_t *run_b)
{
    return changes_between(functions_of(run_a), functions_of(run_b));
}
