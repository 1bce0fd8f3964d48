#include "aggregator/hotspots/difference.h"

#include <math.h>

#include "aggregator/hotspots/samples.h"

/* Many functions are compared at once, so two deviations would often be passed by chance. */
#define DEVIATIONS 3.5

struct group {
    struct cpu_tally *tally;
    double ranks;
    double seconds, seconds_squares;
};

static void join(struct job_samples *samples, struct group *group, const struct rank *rank)
{
    const struct rank_samples *own = job_samples_find(samples, rank);
    if (!rank_samples_are_measured(own))
        return;
    cpu_tally_pool(group->tally, own->hits, own->hit_count, 1);
    group->ranks++;
    group->seconds += own->seconds;
    group->seconds_squares += own->seconds_squares;
}

static void form_groups(struct job_samples *samples, const struct run *run, const int32_t *slow,
                        size_t count, struct group *slow_group, struct group *others)
{
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL); /* ranks and their executables */
    for (size_t i = 0; i < count; i++) {
        struct rank *rank = run_find_rank(run, slow[i]);
        if (rank != NULL && rank_is_sampled(rank) && g_hash_table_add(chosen, rank)) {
            g_hash_table_add(chosen, rank->executable);
            join(samples, slow_group, rank);
        }
    }
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (rank_is_sampled(rank) && g_hash_table_contains(chosen, rank->executable) &&
            !g_hash_table_contains(chosen, rank))
            join(samples, others, rank);
    }
    cpu_tally_finish(slow_group->tally);
    cpu_tally_finish(others->tally);
}

static double mean_seconds(const struct group *group, guint function)
{
    return sums_get(&group->tally->self, function) / group->ranks;
}

/* Hits are counted like Poisson events, each worth one sample's time. */
static double variance_of_mean(const struct group *group, guint function)
{
    if (group->seconds == 0)
        return 0;
    return mean_seconds(group, function) * group->seconds_squares / group->seconds / group->ranks;
}

static void set_hottest_line(const struct call_graph *graph, const struct sums *lines,
                             const struct function *function, struct hotspot_difference *difference)
{
    double most = 0;
    for (guint i = 0; i < lines->count; i++) {
        const struct source_line *line = graph->lines->pdata[lines->touched[i]];
        if (line->function == function && lines->values[line->index] > most) {
            most = lines->values[line->index];
            difference->file = line->file;
            difference->line = line->line;
        }
    }
}

bool hotspots_find_difference(const struct run *run, const int32_t *slow, size_t count,
                              struct hotspot_difference *difference)
{
    struct job_samples *samples = job_samples_of(run->job);
    if (samples == NULL)
        return false;
    struct group slow_group = {.tally = &samples->tally}, others = {.tally = &samples->spare_tally};
    cpu_tally_reset(slow_group.tally, samples->graph, TALLY_LINES_AND_CALLS);
    cpu_tally_reset(others.tally, samples->graph, TALLY_FUNCTIONS);
    form_groups(samples, run, slow, count, &slow_group, &others);

    const struct function *found = NULL;
    double largest = 0;
    for (guint i = 0; others.ranks > 0 && i < slow_group.tally->self.count; i++) {
        guint index = slow_group.tally->self.touched[i];
        double lead = mean_seconds(&slow_group, index) - mean_seconds(&others, index);
        double noise =
            sqrt(variance_of_mean(&slow_group, index) + variance_of_mean(&others, index));
        if (lead > largest && lead > DEVIATIONS * noise) {
            largest = lead;
            found = samples->graph->functions->pdata[index];
        }
    }
    if (found == NULL)
        return false;
    *difference = (struct hotspot_difference){
        .function = found->name,
        .slow_seconds = mean_seconds(&slow_group, found->index),
        .other_seconds = mean_seconds(&others, found->index),
    };
    set_hottest_line(samples->graph, &slow_group.tally->lines, found, difference);
    return true;
}
