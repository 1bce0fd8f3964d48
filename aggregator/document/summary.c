#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/rank_set.h"
#include "aggregator/statistics/balance.h"
#include "aggregator/statistics/estimate.h"
#include "aggregator/timings.h"
#include "policies/spec.h"

#define EXTREME_RANKS 3

static double run_cores(const struct run *run)
{
    double cores = 0;
    for (guint i = 0; i < run->ranks->len; i++)
        cores += ((const struct rank *)run->ranks->pdata[i])->cores;
    return cores;
}

double run_core_hours(const struct run *run)
{
    return run_cores(run) * run->seconds / 3600;
}

double run_core_hours_lost(const struct run *run)
{
    if (run->may_overlap)
        return NAN;
    double lost = run_core_hours(run) * (1 - run->efficiency.parallel.value) -
                  work_on_extra_cores(run->ranks) / 3600;
    return lost < 0 ? 0 : lost;
}

/* By ranges, since a world may be far larger than what is known of it. */
static json_t *describe_missing_ranks(const struct run *run)
{
    g_autoptr(GString) list = g_string_new(NULL);
    int32_t next = 0;
    for (guint i = 0; i <= run->ranks->len; i++) {
        int32_t end = i < run->ranks->len ? ((struct rank *)run->ranks->pdata[i])->rank : run->size;
        if (end > next)
            g_string_append_printf(list, list->len > 0 ? ",%d" : "%d", next);
        if (end - 1 > next)
            g_string_append_printf(list, "-%d", end - 1);
        next = i < run->ranks->len ? end + 1 : end;
    }
    return json_pack("{siss}", "rank_count", run->size - (int)run->ranks->len, "rank_list",
                     list->str);
}

static void describe_extent(const struct run *run, json_t *json)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) unfinished = ranks_create();
    double paused = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        g_hash_table_add(nodes, rank->node);
        paused = MAX(paused, rank->process->paused_seconds);
        if (!rank->finished)
            g_array_append_val(unfinished, rank->rank);
    }
    json_set_members(
        json, json_pack("{si so sf so so si si so sb so so}", "number", (int)run->number, "step",
                        run->step_id != UINT32_MAX ? json_integer(run->step_id) : json_null(),
                        "started", round(run->began * 1000) / 1000, "seconds",
                        json_figure(run->seconds), "paused_seconds", json_figure(paused), "ranks",
                        run->size, "nodes", (int)g_hash_table_size(nodes), "launcher_tasks",
                        run->launcher_size > 0 ? json_integer(run->launcher_size) : json_null(),
                        "complete", run->complete, "missing_ranks", describe_missing_ranks(run),
                        "unfinished_ranks", json_with_ranks(json_object(), unfinished)));
}

static json_t *describe_library(const struct run *run)
{
    static const char *const abis[] = {[ABI_UNKNOWN] = "unknown",
                                       [ABI_OPEN_MPI] = "openmpi",
                                       [ABI_MPICH] = "mpich",
                                       [ABI_STANDARD] = "standard"};
    if (!run->has_mpi)
        return json_null();
    return json_pack("{soss}", "library", json_text(*run->library != '\0' ? run->library : NULL),
                     "abi", abis[run->abi < G_N_ELEMENTS(abis) ? run->abi : ABI_UNKNOWN]);
}

static json_t *describe_spec(const struct run *run)
{
    struct plan plan;
    char spec[SPEC_MAX_LENGTH];
    if (plan_parse(run->plan, &plan, NULL) < 0)
        return json_null();
    spec_describe(&plan, spec);
    return json_text(spec);
}

static void describe_sampling(const struct run *run, json_t *json)
{
    json_t *sampled = json_array();
    json_int_t drawn = 0, looks = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (rank_is_sampled(rank))
            json_array_append_new(sampled, json_integer(rank->rank));
        drawn += rank->timings != NULL && rank->timings->draw != NOT_DRAWN;
        looks += rank->looks.count;
    }
    json_t *sampling =
        json_pack("{sosIsIsI}", "spec", describe_spec(run), "random", drawn, "on_top",
                  (json_int_t)json_array_size(sampled) - drawn, "looks", looks);
    json_set_estimate(sampling, "look_bias", run->look_bias.gap);
    json_object_set_new(json, "sampled_ranks", sampled);
    json_object_set_new(json, "sampling", sampling);
}

/* `direction` is 1 for the most loaded and -1 for the least. */
static json_t *list_extreme_ranks(const GPtrArray *ranks, int direction)
{
    const struct rank *best[EXTREME_RANKS + 1];
    size_t count = 0;
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        if (!rank_has_load(rank))
            continue;
        size_t at = count;
        for (; at > 0 && direction * (rank->compute_seconds - best[at - 1]->compute_seconds) > 0;
             at--)
            best[at] = best[at - 1];
        best[at] = rank;
        count = MIN(count + 1, EXTREME_RANKS);
    }
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *json =
            json_pack("{siso}", "rank", best[i]->rank, "host", json_text(best[i]->node->host));
        json_set_estimate(json, "compute_seconds", compute_seconds_of_extreme(best[i], ranks->len));
        json_array_append_new(list, json);
    }
    return list;
}

static void describe_load(const GPtrArray *ranks, struct estimate mpi_seconds,
                          const struct efficiency *efficiency, json_t *json)
{
    double rank_seconds = 0;
    for (guint i = 0; i < ranks->len; i++)
        rank_seconds += ((const struct rank *)ranks->pdata[i])->seconds;
    json_object_set_new(json, "rank_seconds", json_figure(rank_seconds));
    json_set_estimate(json, "mpi_seconds", mpi_seconds);
    json_set_estimate(json, "mpi_share", estimate_scaled(mpi_seconds, 1 / rank_seconds));
    json_t *efficiencies = json_object();
    json_set_estimate(efficiencies, "parallel", efficiency->parallel);
    json_set_estimate(efficiencies, "load_balance", efficiency->load_balance);
    json_set_estimate(efficiencies, "communication", efficiency->communication);
    json_object_set_new(json, "efficiency", efficiencies);
    json_object_set_new(json, "least_loaded", list_extreme_ranks(ranks, -1));
    json_object_set_new(json, "most_loaded", list_extreme_ranks(ranks, 1));
}

static json_t *describe_executable(const struct run *run, struct executable *executable)
{
    g_autoptr(GArray) numbers = ranks_create();
    double seconds = 0;
    for (guint i = 0; i < executable->ranks->len; i++) {
        const struct rank *rank = executable->ranks->pdata[i];
        g_array_append_val(numbers, rank->rank);
        seconds = MAX(seconds, rank->seconds);
    }
    json_t *json = json_pack("{sososiso}", "name", json_text(executable->name), "path",
                             json_text(executable->path), "sampled", (int)executable->sampled,
                             "seconds", json_figure(seconds));
    describe_load(executable->ranks, executable->mpi_seconds, &executable->efficiency,
                  json_with_ranks(json, numbers));
    if (run->executables->len > 1)
        describe_calls(run, &executable, 1, json);
    return json;
}

void describe_run(const struct run *run, json_t *json)
{
    describe_extent(run, json);
    json_object_set_new(json, "mpi", describe_library(run));
    describe_sampling(run, json);
    json_object_set_new(json, "cores", json_figure(run_cores(run)));
    json_object_set_new(json, "core_hours", json_figure(run_core_hours(run)));
    json_object_set_new(json, "core_hours_lost", json_figure(run_core_hours_lost(run)));
    describe_load(run->ranks, run->mpi_seconds, &run->efficiency, json);
    json_t *executables = json_array();
    for (guint i = 0; i < run->executables->len; i++)
        json_array_append_new(executables, describe_executable(run, run->executables->pdata[i]));
    json_object_set_new(json, "executables", executables);
    json_object_set_new(json, "open_calls", list_open_calls(run));
}
