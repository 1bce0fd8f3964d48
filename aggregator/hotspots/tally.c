#include "aggregator/hotspots/tally.h"

#include <float.h>
#include <string.h>

void sums_add(struct sums *sums, guint index, double value)
{
    if (!(value > 0))
        return;
    if (index >= sums->room) {
        guint room = 2 * index + 64;
        sums->values = g_renew(double, sums->values, room);
        sums->touched = g_renew(guint, sums->touched, room);
        memset(sums->values + sums->room, 0, (room - sums->room) * sizeof(double));
        sums->room = room;
    }
    if (sums->values[index] == 0)
        sums->touched[sums->count++] = index;
    sums->values[index] += value;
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
        g_array_sort_with_data(best, compare_sums, sums->values);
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
static void touch(struct sums *paths, const struct path *path)
{
    if (path == NULL || sums_get(paths, path->index) > 0)
        return;
    touch(paths, path->parent);
    sums_add(paths, path->index, DBL_MIN);
}

void cpu_tally_add(struct cpu_tally *tally, const struct path *path, double seconds)
{
    touch(&tally->paths, path->parent);
    sums_add(&tally->paths, path->index, seconds);
}

void cpu_tally_finish(struct cpu_tally *tally, const struct call_graph *graph)
{
    for (guint i = tally->paths.count; i-- > 0;) {
        const struct path *path = graph->paths->pdata[tally->paths.touched[i]];
        double seconds = tally->paths.values[path->index];
        if (path->parent == NULL) {
            tally->seconds += seconds;
            continue;
        }
        tally->paths.values[path->parent->index] += seconds;
        if (path->line != NULL) {
            sums_add(&tally->lines, path->line->index, seconds);
            sums_add(&tally->self, path->function->index, seconds);
        } else if (path->truncated && !path->parent->truncated) {
            tally->truncated_seconds += seconds;
        } else if (!path->function_recurs) {
            sums_add(&tally->total, path->function->index, seconds);
        }
        if (path->call != NULL && !path->call_recurs)
            sums_add(&tally->calls, path->call->index, seconds);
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
