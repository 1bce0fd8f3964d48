#include "config.h"

#include "aggregator/aggregate.h"

#include <math.h>

#include "aggregator/deliveries.h"
#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/report.h"
#include "aggregator/report_file.h"
#include "aggregator/runs.h"
#include "aggregator/statistics/balance.h"
#include "aggregator/statistics/rank_time.h"
#include "aggregator/statistics/sample.h"

/* So many of the costliest runs are never abridged, nor are as many more that have findings. */
#define MAJOR_RUNS 16

static struct active_section *start_sections(struct job *job)
{
    GArray *all = g_array_new(TRUE, TRUE, sizeof(struct active_section));
    for (const struct section *const *next = sections_in_order(); *next != NULL; next++) {
        const struct section *section = *next;
        struct active_section active = {section,
                                        section->create != NULL ? section->create(job) : NULL};
        g_array_append_val(all, active);
    }
    return (struct active_section *)g_array_free(all, FALSE);
}

static void stop_sections(struct active_section *sections)
{
    for (const struct active_section *active = sections; active->section != NULL; active++) {
        if (active->section->destroy != NULL)
            active->section->destroy(active->state);
    }
    g_free(sections);
}

/* `job` is NULL if no node delivered anything. */
static json_t *describe_job(const struct job *job, json_t *record, const char *const *missing_nodes)
{
    json_t *json = json_pack("{snsnsnsn}", "id", "name", "user", "state");
    json_object_update(json, record);
    json_t *missing = json_array(), *problems = json_array();
    json_array_extend(problems, json_object_get(record, "problems"));
    for (; missing_nodes != NULL && *missing_nodes != NULL; missing_nodes++)
        json_array_append_new(missing, json_text(*missing_nodes));
    for (guint i = 0; job != NULL && i < job->problems->len; i++)
        json_array_append_new(problems, json_text(job->problems->pdata[i]));

    bool complete = json_array_size(missing) == 0 && json_array_size(problems) == 0;
    double began = NAN, ended = NAN, core_hours = 0, lost = NAN;
    for (guint i = 0; job != NULL && i < job->runs->len; i++) {
        const struct run *run = job->runs->pdata[i];
        complete &= run->complete;
        began = fmin(began, run->began);
        ended = fmax(ended, run->ended);
        core_hours += run_core_hours(run);
        if (!isnan(run_core_hours_lost(run)))
            lost = fmax(lost, 0) + run_core_hours_lost(run);
    }
    json_set_members(json,
                     json_pack("{so so si so sb so so so}", "started",
                               isnan(began) ? json_null() : json_real(round(began * 1000) / 1000),
                               "seconds", json_figure(ended - began), "nodes",
                               job != NULL ? (int)job->nodes->len : 0, "missing_nodes", missing,
                               "complete", complete, "problems", problems, "core_hours",
                               json_figure(isnan(began) ? NAN : core_hours), "core_hours_lost",
                               json_figure(lost)));
    return json;
}

static json_t *describe_whole_run(struct run *run, json_t *job_json,
                                  const struct active_section *sections)
{
    json_t *json = json_object();
    describe_run(run, json);
    describe_verdict(run, json);
    describe_calls(run, (struct executable *const *)run->executables->pdata, run->executables->len,
                   json);
    describe_tables(run, json);
    describe_views(run, json);
    describe_gaps(run, json, job_json);
    json_set_members(json, json_pack("{s[]s[]s[]}", "findings", "hotspots", "waits"));
    for (const struct active_section *active = sections; active->section != NULL; active++) {
        if (active->section->describe != NULL)
            active->section->describe(active->state, run, json, job_json);
    }
    return json;
}

static int compare_costs(const void *left, const void *right)
{
    return COMPARE(run_core_hours(*(struct run *const *)right),
                   run_core_hours(*(struct run *const *)left));
}

static void write_runs(const struct job *job, json_t *job_json,
                       const struct active_section *sections, struct report_writer *writer)
{
    g_autoptr(GPtrArray) costliest = g_ptr_array_new();
    for (guint i = 0; i < job->runs->len; i++)
        g_ptr_array_add(costliest, job->runs->pdata[i]);
    g_ptr_array_sort(costliest, compare_costs);
    g_ptr_array_set_size(costliest, (int)MIN(costliest->len, MAJOR_RUNS));
    guint troubled_runs = 0;
    for (guint i = 0; i < job->runs->len; i++) {
        struct run *run = job->runs->pdata[i];
        g_autoptr(json_t) json = describe_whole_run(run, job_json, sections);
        bool is_troubled = json_array_size(json_object_get(json, "findings")) > 0;
        bool is_major =
            g_ptr_array_find(costliest, run, NULL) || (is_troubled && troubled_runs++ < MAJOR_RUNS);
        report_writer_run(writer, json, !is_major);
        write_long_arrays(run, sections, writer);
    }
}

static int write_report(const char *results, const struct job *job, json_t *job_json,
                        json_t *deliveries, const struct active_section *sections,
                        struct error *error)
{
    g_autofree char *path = g_build_filename(results, REPORT_FILE_NAME, NULL);
    struct report_file *file = report_file_create(path, error);
    if (file == NULL)
        return -1;
    g_autoptr(json_t) head = json_pack("{si ss sO sO}", "schema", REPORT_SCHEMA, "generator",
                                       PACKAGE_STRING, "job", job_json, DELIVERIES_KEY, deliveries);
    struct report_writer *writer = report_writer_create(head, report_file_add_frame, file);
    if (job != NULL)
        write_runs(job, job_json, sections, writer);
    report_writer_finish(writer);
    return report_file_finish(file, error);
}

static int report_without_bundles(const char *results, json_t *record,
                                  const char *const *missing_nodes, struct error *error)
{
    /* That report is all that is left of the job. */
    if (deliveries_were_reported(results))
        return 0;
    if (missing_nodes == NULL)
        return -1;
    g_autoptr(json_t) job_json = describe_job(NULL, record, missing_nodes);
    g_autoptr(json_t) deliveries = json_object();
    return write_report(results, NULL, job_json, deliveries, NULL, error);
}

int aggregate(const char *results, json_t *record, const char *const *missing_nodes,
              struct error *error)
{
    struct job *job = job_read_runs(results, error);
    if (job == NULL)
        return report_without_bundles(results, record, missing_nodes, error);
    g_autoptr(json_t) deliveries = deliveries_check(job);
    struct active_section *sections = start_sections(job);
    merge_bundles(job, sections);
    for (guint i = 0; i < job->runs->len; i++) {
        measure_rank_times(job->runs->pdata[i]);
        samples_create(job->runs->pdata[i]);
        measure_balance(job->runs->pdata[i]);
    }
    g_autoptr(json_t) job_json = describe_job(job, record, missing_nodes);
    int status = write_report(results, job, job_json, deliveries, sections, error);

    stop_sections(sections);
    for (guint i = 0; i < job->runs->len; i++)
        samples_destroy(job->runs->pdata[i]);
    merge_release(job);
    job_destroy(job);
    return status;
}
