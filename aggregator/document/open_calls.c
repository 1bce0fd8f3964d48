/* Where the ranks of a run that did not finish stood, grouped by call and place. */
#include <math.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/rank_set.h"

struct open_group {
    const struct open_call *call;
    GArray *ranks, *peers;
    double min_seconds, max_seconds;
};

static guint hash_open_call(const void *key)
{
    const struct open_call *call = key;
    return g_direct_hash(call->name) ^ g_direct_hash(call->place);
}

static gboolean equal_open_calls(const void *left, const void *right)
{
    const struct open_call *a = left, *b = right;
    return a->name == b->name && a->place == b->place;
}

static void destroy_open_group(void *data)
{
    struct open_group *group = data;
    g_array_unref(group->ranks);
    g_array_unref(group->peers);
    g_free(group);
}

static int compare_open_groups(const void *left, const void *right)
{
    return COMPARE((*(struct open_group *const *)right)->ranks->len,
                   (*(struct open_group *const *)left)->ranks->len);
}

static GPtrArray *group_open_calls(const struct run *run)
{
    g_autoptr(GHashTable) by_call = g_hash_table_new(hash_open_call, equal_open_calls);
    GPtrArray *groups = g_ptr_array_new_with_free_func(destroy_open_group);
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        struct open_call *call = &rank->open_call;
        if (call->name == NULL)
            continue;
        struct open_group *group = g_hash_table_lookup(by_call, call);
        if (group == NULL) {
            group = g_new(struct open_group, 1);
            *group = (struct open_group){call, ranks_create(), ranks_create(), NAN, NAN};
            g_hash_table_insert(by_call, call, group);
            g_ptr_array_add(groups, group);
        }
        g_array_append_val(group->ranks, rank->rank);
        if (call->peer >= 0)
            g_array_append_val(group->peers, call->peer);
        group->min_seconds = fmin(group->min_seconds, call->seconds);
        group->max_seconds = fmax(group->max_seconds, call->seconds);
    }
    g_ptr_array_sort(groups, compare_open_groups);
    return groups;
}

json_t *list_open_calls(const struct run *run)
{
    g_autoptr(GPtrArray) groups = group_open_calls(run);
    json_t *list = json_array();
    for (guint i = 0; i < groups->len; i++) {
        const struct open_group *group = groups->pdata[i];
        ranks_sort(group->peers);
        json_t *json = json_pack("{sosososo}", "name", json_text(group->call->name), "min_seconds",
                                 json_figure(group->min_seconds), "max_seconds",
                                 json_figure(group->max_seconds), "peers",
                                 json_with_ranks(json_object(), group->peers));
        json_set_place(json, group->call->place);
        json_array_append_new(list, json_with_ranks(json, group->ranks));
    }
    return list;
}
