#include "aggregator/hotspots/tally.h"

#include <string.h>

void sums_grow(struct sums *sums, guint index)
{
    guint room = 2 * index + 64;
    sums->values = g_renew(double, sums->values, room);
    sums->touched = g_renew(guint, sums->touched, room + 1);
    memset(sums->values + sums->room, 0, (room - sums->room) * sizeof(double));
    sums->room = room;
}

void sums_reset(struct sums *sums)
{
    for (guint i = 0; i < sums->count; i++)
        sums->values[sums->touched[i]] = 0;
    sums->count = 0;
}

void sums_free(struct sums *sums)
{
    g_free(sums->values);
    g_free(sums->touched);
}

static gint compare_sums(gconstpointer left, gconstpointer right, gpointer sums)
{
    return sums_precedes(sums, *(const guint *)left, *(const guint *)right) ? -1 : 1;
}

GArray *sums_largest(const struct sums *sums, guint limit)
{
    GArray *best = g_array_new(FALSE, FALSE, sizeof(guint));
    guint bar = NO_INDEX;
    /* Sorting only what beats the last cut keeps this close to one pass. */
    for (guint i = 0; i < sums->count; i++) {
        if (bar == NO_INDEX || sums_precedes(sums, sums->touched[i], bar))
            g_array_append_val(best, sums->touched[i]);
        if (best->len <= 2 * limit && i + 1 < sums->count)
            continue;
        g_array_sort_with_data(best, compare_sums, (gpointer)sums);
        if (best->len > limit) {
            bar = g_array_index(best, guint, limit);
            g_array_set_size(best, limit);
        }
    }
    return best;
}

static guint pending_words(const struct call_graph *graph)
{
    return graph->paths->len / 64 + 1;
}

void cpu_tally_reset(struct cpu_tally *tally, const struct call_graph *graph,
                     enum tally_detail detail)
{
    sums_reset(&tally->pool);
    sums_reset(&tally->paths);
    sums_reset(&tally->path_self);
    sums_reset(&tally->self);
    sums_reset(&tally->total);
    sums_reset(&tally->lines);
    sums_reset(&tally->calls);
    sums_reset(&tally->binaries);
    tally->seconds = tally->truncated_seconds = 0;
    tally->graph = graph;
    tally->detail = detail;
    g_free(tally->pending);
    tally->pending = g_new0(uint64_t, pending_words(graph));
    if (graph->paths->len > tally->paths.room)
        sums_grow(&tally->paths, graph->paths->len);
}

static void add_to_path(struct cpu_tally *tally, guint path, double seconds)
{
    tally->paths.values[path] += seconds;
    tally->pending[path / 64] |= (uint64_t)1 << path % 64;
}

static inline void add_to_leaf(struct cpu_tally *tally, guint index, double seconds)
{
    const struct leaf leaf = g_array_index(tally->graph->leaves, struct leaf, index);
    if (!(seconds > 0))
        return;
    add_to_path(tally, leaf.path, seconds);
    sums_add(&tally->self, leaf.function, seconds);
    if (tally->detail >= TALLY_LINES_AND_CALLS)
        sums_add(&tally->lines, leaf.line, seconds);
    if (tally->detail >= TALLY_TREE)
        sums_add(&tally->path_self, leaf.path, seconds);
    if (tally->detail >= TALLY_TREE && leaf.binary != NO_INDEX)
        sums_add(&tally->binaries, leaf.binary, seconds);
}

void cpu_tally_add(struct cpu_tally *tally, const struct hit *hits, size_t count, double times)
{
    for (const struct hit *hit = hits; hit < hits + count; hit++)
        add_to_leaf(tally, hit->leaf, times * hit->seconds);
}

void cpu_tally_pool(struct cpu_tally *tally, const struct hit *hits, size_t count, double times)
{
    for (const struct hit *hit = hits; hit < hits + count; hit++)
        sums_add(&tally->pool, hit->leaf, times * hit->seconds);
}

static void finish_path(struct cpu_tally *tally, guint path)
{
    const struct path_links links = g_array_index(tally->graph->links, struct path_links, path);
    double seconds = tally->paths.values[path];
    tally->paths.touched[tally->paths.count++] = path;
    if (links.parent == NO_INDEX) {
        tally->seconds += seconds;
        return;
    }
    add_to_path(tally, links.parent, seconds);
    if (links.function == tally->graph->truncated->index)
        tally->truncated_seconds += seconds;
    else if (links.function != NO_INDEX)
        sums_add(&tally->total, links.function, seconds);
    if (tally->detail >= TALLY_LINES_AND_CALLS && links.call != NO_INDEX)
        sums_add(&tally->calls, links.call, seconds);
}

void cpu_tally_finish(struct cpu_tally *tally)
{
    const struct sums *pool = &tally->pool;
    for (guint i = 0; i < pool->count; i++)
        add_to_leaf(tally, pool->touched[i], pool->values[pool->touched[i]]);
    /* From the highest index down, so that each path is whole when its turn comes. */
    for (guint word = pending_words(tally->graph); word-- > 0;) {
        while (tally->pending[word] != 0) {
            guint bit = 63 - (guint)__builtin_clzll(tally->pending[word]);
            tally->pending[word] ^= (uint64_t)1 << bit;
            finish_path(tally, word * 64 + bit);
        }
    }
}

void cpu_tally_free(struct cpu_tally *tally)
{
    sums_free(&tally->pool);
    sums_free(&tally->paths);
    sums_free(&tally->path_self);
    sums_free(&tally->self);
    sums_free(&tally->total);
    sums_free(&tally->lines);
    sums_free(&tally->calls);
    sums_free(&tally->binaries);
    g_free(tally->pending);
}
