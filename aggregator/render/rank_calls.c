#include "aggregator/render/rank_calls.h"

#include <math.h>

#include "aggregator/json.h"

static void add_to_call(json_t *calls, const char *name, const char *key, double amount)
{
    if (json_object_get(calls, name) == NULL)
        json_object_set_new(calls, name, json_pack("{ss}", "name", name));
    json_t *call = json_object_get(calls, name);
    double sum = fmax(json_get_number(call, key), 0) + amount;
    json_object_set_new(call, key, g_str_equal(key, "seconds") ? json_real(sum) : json_count(sum));
}

static void add_timed_calls(json_t *calls, json_t *detail)
{
    static const char *const keys[] = {"seconds", "bytes_sent", "bytes_received"};
    json_t *rows = json_object_get(detail, "calls");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        for (size_t key = 0; json_get_text(row, "name") != NULL && key < G_N_ELEMENTS(keys); key++)
            add_to_call(calls, json_get_text(row, "name"), keys[key],
                        json_get_number(row, keys[key]));
    }
}

static int compare_calls(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int order =
        COMPARE(fmax(json_get_number(b, "seconds"), 0), fmax(json_get_number(a, "seconds"), 0));
    return order != 0 ? order : COMPARE(json_get_number(b, "count"), json_get_number(a, "count"));
}

json_t *calls_of_loaded_ranks(json_t *run)
{
    g_autoptr(json_t) calls = json_object();
    json_t *ranks = json_object_get(run, "per_rank"),
           *details = json_object_get(run, "rank_details");
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_object_foreach(json_object_get(json_array_get(ranks, i), "counts"), name, value)
            add_to_call(calls, name, "count", json_number_value(value));
        if (json_array_size(details) == json_array_size(ranks))
            add_timed_calls(calls, json_array_get(details, i));
    }
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_object_foreach(calls, name, value) g_ptr_array_add(sorted, value);
    g_ptr_array_sort(sorted, compare_calls);
    json_t *rows = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append(rows, sorted->pdata[i]);
    return rows;
}
