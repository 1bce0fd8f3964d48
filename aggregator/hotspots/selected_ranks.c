#include "aggregator/hotspots/selected_ranks.h"

#include "aggregator/hotspots/profile_json.h"
#include "aggregator/json.h"
#include "aggregator/merge.h"
#include "aggregator/runs.h"
#include "aggregator/trace/run.h"

extern const struct section hotspots_section;

static const struct profile_limits tree_only = {.tree_nodes = 100000, .one_rank = true};

static void add_run(json_t *runs, struct job_samples *samples, const struct run *run,
                    const struct trace_selection *selection)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        const struct member member = {job_samples_find(samples, rank), 1};
        if (trace_selects_rank(selection, rank->rank) &&
            rank_samples_are_measured(member.samples) && member.samples->seconds > 0)
            g_array_append_val(members, member);
    }
    if (members->len == 0)
        return;
    struct profile profile = profile_make(samples, members, tree_only.functions, true);
    json_array_append_new(
        runs, json_pack("{s:o}", "cpu_profile", profile_json(&profile, members, &tree_only)));
    g_array_unref(profile.rows);
}

json_t *hotspots_of_ranks(const char *results, const struct trace_selection *selection, size_t run,
                          struct error *error)
{
    struct job *job = job_read_runs(results, error);
    if (job == NULL)
        return NULL;
    struct job_samples *samples = job_samples_create(job);
    struct active_section sections[] = {{&hotspots_section, samples}, {0}};
    merge_bundles(job, sections);
    job_warn_of_problems(job);
    g_autoptr(json_t) runs = json_array();
    for (guint i = 0; i < job->runs->len; i++) {
        if (run == 0 || run == i + 1)
            add_run(runs, samples, job->runs->pdata[i], selection);
    }
    job_samples_destroy(samples);
    merge_release(job);
    job_destroy(job);
    if (json_array_size(runs) > 0)
        return json_pack("{s:O}", "runs", runs);
    error_set(error, "no rank that was asked for has CPU samples");
    return NULL;
}
