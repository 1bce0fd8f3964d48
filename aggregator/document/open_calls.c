/* The calls that the ranks of a run that did not finish were in. */
#include <math.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/rank_set.h"
#include "aggregator/stances.h"

static bool is_in_a_call(const struct rank *rank)
{
    return rank->open_call.name != NULL;
}

static json_t *describe_stance(const struct stance *stance)
{
    g_autoptr(GArray) peers = ranks_create();
    double min_seconds = NAN, max_seconds = NAN;
    for (guint i = 0; i < stance->members->len; i++) {
        const struct open_call *call = &((const struct rank *)stance->members->pdata[i])->open_call;
        if (call->peer >= 0)
            g_array_append_vals(peers, &call->peer, 1);
        min_seconds = fmin(min_seconds, call->seconds);
        max_seconds = fmax(max_seconds, call->seconds);
    }
    ranks_sort(peers);
    json_t *json = json_pack("{sosososo}", "name", json_text(stance->call->name), "min_seconds",
                             json_figure(min_seconds), "max_seconds", json_figure(max_seconds),
                             "peers", json_with_ranks(json_object(), peers));
    json_set_place(json, stance->call->place);
    return json_with_ranks(json, stance->ranks);
}

json_t *list_open_calls(const struct run *run)
{
    g_autoptr(GPtrArray) stances = stances_of(run, is_in_a_call);
    json_t *list = json_array();
    for (guint i = 0; i < stances->len; i++)
        json_array_append_new(list, describe_stance(stances->pdata[i]));
    return list;
}
