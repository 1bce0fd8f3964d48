#include "aggregator/live/describe.h"

#include <math.h>

#include "aggregator/json.h"
#include "aggregator/rank_set.h"
#include "aggregator/symbols.h"
#include "sampler/collector/glance.h"

/* Moving ranks are grouped by their MPI share, in steps well above the noise of one glance. */
#define SHARE_STEPS 3

struct mean {
    double sum, count;
};

struct group {
    const struct glance *first;
    const char *state;
    const struct place *place;
    GArray *ranks, *peers;
    struct mean now, overall;
    double seconds; /* the least */
};

static const char *state_of(const struct glance *glance)
{
    if (glance->finalizing)
        return "finalizing";
    if (glance->paused)
        return "paused";
    if (glance->idle_seconds == 0)
        return "moving";
    return glance->call[0] == '\0' ? "computing" : glance->polling ? "polling" : "waiting";
}

static void add_to_mean(struct mean *mean, double share)
{
    mean->sum += MAX(share, 0);
    mean->count += share >= 0;
}

static void free_group(void *pointer)
{
    struct group *group = pointer;
    g_array_unref(group->ranks);
    g_array_unref(group->peers);
    g_free(group);
}

static struct group *group_for(GHashTable *by_key, GPtrArray *groups, const struct glance *glance,
                               struct symbols *symbols)
{
    const char *state = state_of(glance);
    const struct place *place = NULL;
    if (glance->offset != 0)
        place = module_call_place(symbols_module(symbols, glance->module, glance->build_id),
                                  glance->offset)
                    ->source;
    int step = g_str_equal(state, "moving")
                   ? MIN((int)(glance->share_now * SHARE_STEPS), SHARE_STEPS - 1)
                   : 0;
    char *key = g_strdup_printf("%s %s %p %d %s", state, glance->call, (void *)place, step,
                                glance->executable);
    struct group *group = g_hash_table_lookup(by_key, key);
    if (group == NULL) {
        group = g_new(struct group, 1);
        *group = (struct group){.first = glance,
                                .state = state,
                                .place = place,
                                .ranks = g_array_new(FALSE, FALSE, sizeof(int32_t)),
                                .peers = g_array_new(FALSE, FALSE, sizeof(int32_t)),
                                .seconds = INFINITY};
        g_ptr_array_add(groups, group);
    }
    g_hash_table_insert(by_key, key, group);
    return group;
}

static json_t *describe_peers(GArray *peers)
{
    ranks_sort(peers);
    g_autofree char *text = peers->len > 0 ? ranks_in_ranges(peers, ',') : NULL;
    return json_text(text);
}

static json_t *describe_group(struct group *group)
{
    const struct glance *first = group->first;
    json_t *place = group->place != NULL ? json_object() : json_null();
    if (group->place != NULL)
        json_set_place(place, group->place);
    bool stands = first->idle_seconds > 0 && !first->paused;
    json_t *object = json_pack("{ss so so so so so so so}", "state", group->state, "executable",
                               json_text(first->executable), "call",
                               json_text(first->call[0] != '\0' ? first->call : NULL), "peers",
                               describe_peers(group->peers), "place", place, "seconds",
                               json_figure(stands ? group->seconds : NAN), "mpi_share_now",
                               json_figure(group->now.sum / group->now.count), "mpi_share",
                               json_figure(group->overall.sum / group->overall.count));
    return json_with_ranks(object, group->ranks);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    return a->ranks->len != b->ranks->len
               ? (a->ranks->len < b->ranks->len ? 1 : -1)
               : COMPARE(g_array_index(a->ranks, int32_t, 0), g_array_index(b->ranks, int32_t, 0));
}

/* A rank that was not seen may be the one that moves, so "stuck" needs them all. */
static void judge(json_t *run, const GPtrArray *groups, unsigned seen, int32_t size)
{
    bool moves = false, computes = false, waits = false;
    double seconds = INFINITY;
    for (unsigned i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        bool is_silent = group->first->paused || g_str_equal(group->state, "computing");
        moves |= g_str_equal(group->state, "moving");
        computes |= is_silent;
        waits |= g_str_equal(group->state, "waiting") || g_str_equal(group->state, "polling");
        seconds = MIN(seconds, group->seconds);
    }
    const char *verdict = moves                  ? "moving"
                          : computes             ? (waits ? "waiting_for_some" : "computing")
                          : !waits               ? "finalizing"
                          : (int32_t)seen < size ? "waiting_for_unseen"
                                                 : "stuck";
    json_set_members(run, json_pack("{ss so}", "verdict", verdict, "seconds",
                                    json_figure(moves ? NAN : seconds)));
}

static json_t *describe_run(struct glance *const *glances, unsigned count, struct symbols *symbols)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned seen = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct glance *glance = glances[i];
        if (i > 0 && glance->rank == glances[i - 1]->rank)
            continue;
        struct group *group = group_for(by_key, groups, glance, symbols);
        g_array_append_val(group->ranks, glance->rank);
        if (glance->peer >= 0)
            g_array_append_val(group->peers, glance->peer);
        add_to_mean(&group->now, glance->share_now);
        add_to_mean(&group->overall, glance->share_overall);
        group->seconds = MIN(group->seconds, glance->idle_seconds);
        g_hash_table_add(hosts, glance->host);
        seen++;
    }
    g_ptr_array_sort(groups, compare_groups);
    json_t *list = json_array();
    for (unsigned i = 0; i < groups->len; i++)
        json_array_append_new(list, describe_group(groups->pdata[i]));
    json_t *run = json_pack("{so si si si so}", "executable", json_text(glances[0]->executable),
                            "ranks", glances[0]->size, "ranks_seen", seen, "nodes",
                            g_hash_table_size(hosts), "groups", list);
    judge(run, groups, seen, glances[0]->size);
    return run;
}

static int compare_glances(const void *left, const void *right)
{
    const struct glance *a = *(struct glance *const *)left, *b = *(struct glance *const *)right;
    if (a->world_key != b->world_key)
        return a->world_key < b->world_key ? -1 : 1;
    return COMPARE(a->rank, b->rank);
}

json_t *live_describe(GPtrArray *glances)
{
    g_ptr_array_sort(glances, compare_glances);
    struct glance *const *all = (struct glance *const *)glances->pdata;
    struct symbols *symbols = symbols_create();
    symbols_set_job_start(symbols, (double)g_get_real_time() / G_USEC_PER_SEC);
    json_t *runs = json_array();
    for (unsigned first = 0, end = 0; first < glances->len; first = end) {
        while (end < glances->len && all[end]->world_key == all[first]->world_key)
            end++;
        json_array_append_new(runs, describe_run(all + first, end - first, symbols));
    }
    symbols_destroy(symbols);
    return json_pack("{si so}", "schema", 1, "runs", runs);
}
