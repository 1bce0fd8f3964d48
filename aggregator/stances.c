#include "aggregator/stances.h"

#include "aggregator/rank_set.h"

static guint hash_call(const void *key)
{
    const struct open_call *call = key;
    return g_direct_hash(call->place) ^ (call->name != NULL ? g_str_hash(call->name) : 0);
}

static gboolean equal_calls(const void *left, const void *right)
{
    const struct open_call *a = left, *b = right;
    return a->place == b->place && g_strcmp0(a->name, b->name) == 0;
}

static void destroy_stance(void *data)
{
    struct stance *stance = data;
    g_ptr_array_unref(stance->members);
    g_array_unref(stance->ranks);
    g_free(stance);
}

static int most_common_first(const void *left, const void *right)
{
    return COMPARE((*(struct stance *const *)right)->ranks->len,
                   (*(struct stance *const *)left)->ranks->len);
}

GPtrArray *stances_of(const struct run *run, bool (*takes)(const struct rank *rank))
{
    g_autoptr(GHashTable) by_call = g_hash_table_new(hash_call, equal_calls);
    GPtrArray *stances = g_ptr_array_new_with_free_func(destroy_stance);
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        if (!takes(rank))
            continue;
        struct stance *stance = g_hash_table_lookup(by_call, &rank->open_call);
        if (stance == NULL) {
            stance = g_new(struct stance, 1);
            *stance = (struct stance){&rank->open_call, g_ptr_array_new(), ranks_create()};
            g_hash_table_insert(by_call, &rank->open_call, stance);
            g_ptr_array_add(stances, stance);
        }
        g_ptr_array_add(stance->members, rank);
        g_array_append_val(stance->ranks, rank->rank);
    }
    g_ptr_array_sort(stances, most_common_first); /* stable */
    return stances;
}
