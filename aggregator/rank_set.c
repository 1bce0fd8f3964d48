#include "aggregator/rank_set.h"

#include "aggregator/json.h"

#define RANKS_LISTED 1024

GArray *ranks_create(void)
{
    return g_array_new(FALSE, FALSE, sizeof(int32_t));
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

void ranks_sort(GArray *ranks)
{
    g_array_sort(ranks, compare_ranks);
    int32_t *numbers = (int32_t *)(void *)ranks->data;
    guint kept = 0;
    for (guint i = 0; i < ranks->len; i++) {
        if (kept == 0 || numbers[kept - 1] != numbers[i])
            numbers[kept++] = numbers[i];
    }
    g_array_set_size(ranks, kept);
}

char *ranks_in_ranges(const GArray *ranks, char separator)
{
    const int32_t *numbers = (const int32_t *)(void *)ranks->data;
    GString *list = g_string_new(NULL);
    for (guint first = 0, last; first < ranks->len; first = last + 1) {
        for (last = first; last + 1 < ranks->len && numbers[last + 1] - 1 <= numbers[last];)
            last++;
        if (first > 0)
            g_string_append_c(list, separator);
        append_integer(list, numbers[first]);
        if (numbers[last] > numbers[first]) {
            g_string_append_c(list, '-');
            append_integer(list, numbers[last]);
        }
    }
    return g_string_free(list, FALSE);
}

json_t *ranks_as_json(const GArray *ranks)
{
    json_t *list = json_array();
    for (guint i = 0; i < MIN(ranks->len, RANKS_LISTED); i++)
        json_array_append_new(list, json_integer(g_array_index(ranks, int32_t, i)));
    return list;
}

GArray *ranks_from_json(const json_t *list)
{
    GArray *ranks = ranks_create();
    for (size_t i = 0; i < json_array_size(list); i++) {
        int32_t rank = (int32_t)json_integer_value(json_array_get(list, i));
        g_array_append_val(ranks, rank);
    }
    return ranks;
}

json_t *json_with_ranks(json_t *json, const GArray *ranks)
{
    g_autofree char *list = ranks_in_ranges(ranks, ',');
    json_object_set_new(json, "rank_count", json_integer(ranks->len));
    json_object_set_new(json, "rank_list", json_string(list));
    return json;
}
