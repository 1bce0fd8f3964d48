#include "aggregator/statistics/sample.h"

#include "aggregator/process.h"
#include "aggregator/statistics/rank_time.h"
#include "aggregator/timings.h"
#include "policies/rank_choice.h"

/* Ranks that were named, or sampled for their place, stand only for themselves. */
static void find_draws(struct run *run)
{
    struct plan plan;
    if (plan_parse(run->plan, &plan, NULL) < 0)
        return;
    struct rank_choice choice;
    rank_choice_prepare(&choice, &plan, (uint32_t)run->size);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (rank->timings != NULL && (rank->flags & RANK_ON_TOP) == 0 &&
            rank_choice_prepared_reason(&choice, (uint32_t)rank->rank) == RANK_DRAWN)
            rank->timings->draw =
                rank_choice_block(&plan, (uint32_t)rank->rank, (uint32_t)run->size);
    }
}

static void tally_calls(struct sample *sample, struct time_tally *tallies, const struct rank *rank)
{
    for (guint i = 0; i < rank->call_count; i++) {
        const struct rank_call *call = &rank->calls[i];
        struct call_total *total = &sample->totals[call->call];
        struct time_tally *tally = &tallies[call->call];
        double count = (double)call->count;
        total->count += call->count;
        if (rank->run->job->calls[call->call]->family == FAMILY_STARTUP) {
            tally->measured += call->seconds;
        } else if (rank->timings != NULL) {
            total->sampled_count += count;

            time_tally_add_timed(tally, rank, count, call->seconds,
                                 rank->timings->looked_seconds[i]);
        } else {
            total->rest_count += count;
            time_tally_add_watched(tally, rank, count, call->seconds);
        }
    }
    for (guint i = 0; rank->timings != NULL && i < rank->timings->sites->len; i++) {
        const struct site_timing *site =
            &g_array_index(rank->timings->sites, struct site_timing, i);
        tallies[bundle_call_index(site->call)].measured_variance += site->figures.seconds_variance;
    }
}

static void tally_mpi_time(struct call_total *total, struct time_tally *tally,
                           const struct rank *rank)
{
    total->count++;
    if (rank->timings == NULL) {
        total->rest_count++;
        if (rank->mpi_seconds != 0 || rank->mpi_variance > 0)
            time_tally_add_watched(tally, rank, rank->seconds, rank->mpi_seconds);
        return;
    }
    double looked = unbiased_share(&rank->run->look_bias, rank->looks.share) * rank->seconds;
    time_tally_add_timed(tally, rank, rank->seconds, rank->mpi_seconds,
                         rank->looks.count > 0 ? looked : NAN);
    bool by_looks = rank->process->noise_variance > 0;
    tally->measured_variance += rank->mpi_variance * (by_looks ? rank->process->peers_on_node : 1);
    total->sampled_count++;
}

static void finish_total(struct call_total *total, struct time_tally *tally,
                         const struct look_bias *bias)
{
    total->rest_seconds = time_tally_rest(tally, bias, &total->basis);
    total->seconds = estimate_sum(estimate_with_variance(tally->measured, tally->measured_variance),
                                  total->rest_seconds);
}

static struct sample *sample_of(const struct run *run, const struct executable *executable)
{
    guint all_mpi = run->job->call_limit;
    struct sample *sample = g_malloc0(sizeof *sample + (all_mpi + 1) * sizeof(struct call_total));
    sample->ranks = g_ptr_array_new();
    sample->all_mpi = all_mpi;
    g_autofree struct time_tally *tallies = g_new0(struct time_tally, all_mpi + 1);
    double rank_seconds = 0;
    for (guint i = 0; i < executable->ranks->len; i++) {
        struct rank *rank = executable->ranks->pdata[i];
        if (rank->timings != NULL)
            g_ptr_array_add(sample->ranks, rank);
        tally_calls(sample, tallies, rank);
        if (rank_has_mpi(rank))
            tally_mpi_time(&sample->totals[all_mpi], &tallies[all_mpi], rank);
        rank_seconds += rank->seconds;
    }
    for (guint i = 0; i <= all_mpi; i++)
        finish_total(&sample->totals[i], &tallies[i], &run->look_bias);
    struct estimate *mpi_seconds = &sample->totals[all_mpi].seconds;
    *mpi_seconds = run->has_mpi ? estimate_clamped(*mpi_seconds, 0, rank_seconds) : NOT_MEASURED;
    return sample;
}

void samples_create(struct run *run)
{
    find_draws(run);
    run->mpi_seconds = exactly(0);
    for (guint i = 0; i < run->executables->len; i++) {
        struct executable *executable = run->executables->pdata[i];
        executable->sample = sample_of(run, executable);
        executable->mpi_seconds = executable->sample->totals[executable->sample->all_mpi].seconds;
        run->mpi_seconds = estimate_sum(run->mpi_seconds, executable->mpi_seconds);
    }
}

void samples_destroy(struct run *run)
{
    for (guint i = 0; i < run->executables->len; i++) {
        struct executable *executable = run->executables->pdata[i];
        g_ptr_array_unref(executable->sample->ranks);
        g_clear_pointer(&executable->sample, g_free);
    }
}
