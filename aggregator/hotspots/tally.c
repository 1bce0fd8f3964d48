#include "aggregator/hotspots/tally.h"

#include <float.h>
#include <string.h>

void sums_grow(struct sums *sums, guint index)
{
    guint room = 2 * index + 64;
    sums->values = g_renew(double, sums->values, room);
    sums->touched = g_renew(guint, sums->touched, room);
    memset(sums->values + sums->room, 0, (room - sums->room) * sizeof(double));
    sums->room = room;
}

void sums_reset(struct sums *sums)
{
    while (sums->count > 0)
        sums->values[sums->touched[--sums->count]] = 0;
}

void sums_free(struct sums *sums)
{
    g_free(sums->values);
    g_free(sums->touched);
}

static gint compare_sums(gconstpointer left, gconstpointer right, gpointer data)
{
    const double *values = data;
    guint a = *(const guint *)left, b = *(const guint *)right;
    if (values[a] != values[b])
        return values[a] > values[b] ? -1 : 1;
    return (a > b) - (a < b);
}

void sums_sort(const struct sums *sums, GArray *indexes)
{
    g_array_sort_with_data(indexes, compare_sums, sums->values);
}

GArray *sums_largest(const struct sums *sums, guint limit)
{
    GArray *best = g_array_new(FALSE, FALSE, sizeof(guint));
    double bar = 0;
    /* Sorting only what beats the last cut keeps this close to one pass. */
    for (guint i = 0; i < sums->count; i++) {
        if (sums->values[sums->touched[i]] >= bar)
            g_array_append_val(best, sums->touched[i]);
        if (best->len <= 2 * limit && i + 1 < sums->count)
            continue;
        sums_sort(sums, best);
        if (best->len > limit) {
            bar = sums->values[g_array_index(best, guint, limit)];
            g_array_set_size(best, limit);
        }
    }
    return best;
}

void cpu_tally_reset(struct cpu_tally *tally)
{
    sums_reset(&tally->paths);
    sums_reset(&tally->self);
    sums_reset(&tally->total);
    sums_reset(&tally->lines);
    sums_reset(&tally->calls);
    tally->seconds = tally->truncated_seconds = 0;
}

/* Lists a path after its callers, with a sum too small to change any that is added to it. */
static void touch(struct sums *paths, const struct path_links *links, guint path)
{
    if (path == NO_INDEX || sums_get(paths, path) > 0)
        return;
    touch(paths, links, links[path].parent);
    sums_add(paths, path, DBL_MIN);
}

void cpu_tally_add(struct cpu_tally *tally, const struct call_graph *graph, guint path,
                   double seconds)
{
    const struct path_links *links = (const void *)graph->links->data;
    if (seconds > 0)
        touch(&tally->paths, links, links[path].parent);
    sums_add(&tally->paths, path, seconds);
}

void cpu_tally_finish(struct cpu_tally *tally, const struct call_graph *graph)
{
    for (guint i = tally->paths.count; i-- > 0;) {
        guint path = tally->paths.touched[i];
        struct path_links links = g_array_index(graph->links, struct path_links, path);
        double seconds = tally->paths.values[path];
        if (links.parent == NO_INDEX) {
            tally->seconds += seconds;
            continue;
        }
        tally->paths.values[links.parent] += seconds;
        if (links.line != NO_INDEX) {
            sums_add(&tally->lines, links.line, seconds);
            sums_add(&tally->self, links.function, seconds);
        } else if (links.function == graph->truncated->index) {
            tally->truncated_seconds += seconds;
        } else if (links.function != NO_INDEX) {
            sums_add(&tally->total, links.function, seconds);
        }
        if (links.call != NO_INDEX)
            sums_add(&tally->calls, links.call, seconds);
    }
}

void cpu_tally_free(struct cpu_tally *tally)
{
    sums_free(&tally->paths);
    sums_free(&tally->self);
    sums_free(&tally->total);
    sums_free(&tally->lines);
    sums_free(&tally->calls);
}
