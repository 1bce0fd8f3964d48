#include "aggregator/diff/diff.h"

#include <math.h>

#include "aggregator/diff/changes.h"
#include "aggregator/json.h"
#include "aggregator/report.h"

static json_t *chosen_run(struct diff_side side, const char *name, struct error *error)
{
    json_t *runs = json_object_get(side.report, "runs");
    json_t *run = side.run > 0 ? json_array_get(runs, side.run - 1) : report_main_run(side.report);
    if (json_array_size(runs) == 0)
        error_set(error, "job %s has no run to compare", name);
    else if (run == NULL)
        error_set(error, "job %s has no run %d: it has %zu", name, side.run, json_array_size(runs));
    return run;
}

static json_t *describe_side(json_t *report, json_t *run)
{
    static const char *const keys[] = {"number",     "ranks",       "nodes",     "complete",
                                       "seconds",    "core_hours",  "mpi_share", "mpi_share_ci95",
                                       "efficiency", "not_measured"};
    json_t *side = json_pack("{sO? sI}", "job", json_object_get(report, "job"), "runs",
                             (json_int_t)json_array_size(json_object_get(report, "runs")));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set(side, keys[i], json_object_get(run, keys[i]));
    json_t *executable = json_array_get(json_object_get(run, "executables"), 0);
    json_object_set_new(side, "program", json_text(json_get_text(executable, "name")));
    return side;
}

static bool has_finding_of_kind(json_t *run, const char *kind)
{
    size_t i;
    json_t *finding;
    json_array_foreach(json_object_get(run, "findings"), i, finding)
    {
        if (g_strcmp0(json_get_text(finding, "kind"), kind) == 0)
            return true;
    }
    return false;
}

static json_t *findings_only_in(json_t *run, json_t *other)
{
    json_t *only = json_array(), *finding;
    size_t i;
    json_array_foreach(json_object_get(run, "findings"), i, finding)
    {
        if (!has_finding_of_kind(other, json_get_text(finding, "kind")))
            json_array_append(only, finding);
    }
    return only;
}

static void set_scaling(json_t *diff, json_t *a, json_t *b)
{
    /* The length of a run that was cut short says nothing of its speed. */
    bool finished = json_is_true(json_object_get(a, "complete")) &&
                    json_is_true(json_object_get(b, "complete"));
    double before = json_get_number(a, "seconds"), after = json_get_number(b, "seconds");
    double speedup = finished && before > 0 && after > 0 ? before / after : NAN;
    double growth = json_get_number(b, "ranks") / json_get_number(a, "ranks");
    json_object_set_new(diff, "speedup", json_figure(speedup));
    json_object_set_new(diff, "scaling_efficiency",
                        growth == 1 || isnan(speedup)
                            ? json_null()
                            : json_pack("{so so}", "strong", json_figure(speedup / growth), "weak",
                                        json_figure(speedup)));
}

json_t *diff_jobs(struct diff_side a, struct diff_side b, struct error *error)
{
    json_t *run_a = chosen_run(a, "A", error);
    json_t *run_b = run_a != NULL ? chosen_run(b, "B", error) : NULL;
    if (run_b == NULL)
        return NULL;
    json_t *diff = json_pack("{so so}", "a", describe_side(a.report, run_a), "b",
                             describe_side(b.report, run_b));
    set_scaling(diff, run_a, run_b);
    json_object_set_new(diff, "findings_gone", findings_only_in(run_a, run_b));
    json_object_set_new(diff, "findings_new", findings_only_in(run_b, run_a));
    json_object_set_new(diff, "calls", changes_by_call(run_a, run_b));
    json_object_set_new(diff, "sites", changes_by_site(run_a, run_b));
    json_object_set_new(diff, "functions", changes_by_function(run_a, run_b));
    return diff;
}
