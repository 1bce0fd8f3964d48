/* The report's section on wait states. */
#include "aggregator/section.h"

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"
#include "aggregator/trace/run.h"
#include "aggregator/trace/waits.h"
#include "common/plan.h"

#define ROWS_IN_SUMMARY 3
#define CAUSES_SHOWN 4

static void *create(struct job *job)
{
    return trace_index_load(job->results, job);
}

static void destroy(void *state)
{
    trace_index_destroy(state);
}

static bool was_to_be_traced(const struct run *run)
{
    struct plan plan;
    return run->has_mpi && plan_parse(run->plan, &plan, NULL) == 0 && plan.trace;
}

static void name_what_is_missing(const struct trace_index *index,
                                 const struct trace_summary *summary, json_t *json)
{
    const json_t *trace = json_object_get(json, "trace");
    if (index->problems->len > 0)
        run_not_measured(json, "Wait states in part of the trace", "%s",
                         (const char *)index->problems->pdata[0]);
    else if (summary->holes > 0)
        run_not_measured(json, "Wait states in part of the trace",
                         "an unknown number of calls is missing from its files, as when the "
                         "results folder ran out of space");
    else if (json_get_number(trace, "cut_ranks") > 0)
        run_not_measured(json, "Wait states at the end of the run",
                         "the trace of %.0f of the ranks stops early",
                         json_get_number(trace, "cut_ranks"));
    if (summary->untraced_ranks > 0)
        run_not_measured(json, "Wait states of some ranks, and the waits for them",
                         "the trace has nothing of %s of the sampled ranks",
                         format_count((double)summary->untraced_ranks).text);
    if (json_get_number(trace, "lost_calls") > 0)
        run_not_measured(json, "Wait states in the trace's gaps",
                         "%s calls passed max_trace_per_rank, or found the collector behind or the "
                         "results folder full. A window, such as trace=60s+10s, records less",
                         format_count(json_get_number(trace, "lost_calls")).text);
}

static void describe(void *state, struct run *run, json_t *json, json_t *job_json G_GNUC_UNUSED)
{
    struct trace_index *index = state;
    json_object_set_new(json, "waits", json_array());
    json_object_set_new(json, "trace", json_null());
    if (!was_to_be_traced(run))
        return;
    const struct indexed_run *traced = trace_index_find_run(index, run->number);
    if (traced == NULL) {
        run_not_measured(json, "Wait states", "%s",
                         index->problems->len > 0
                             ? (const char *)index->problems->pdata[0]
                             : "there are no events: no rank was sampled, the run ended before the "
                               "trace's window, or the trace has been removed");
        return;
    }
    struct error error;
    struct trace *trace = trace_open_indexed(index, run->job->symbols, traced, &error);
    if (trace == NULL || waits_describe(trace, json, &error) != 0)
        run_not_measured(json, "Wait states", "%s", error.text);
    else
        name_what_is_missing(index, &trace->summary, json);
    trace_close(trace);
}

static void add_row(struct text_table *table, const json_t *wait)
{
    const json_t *ranks = json_object_get(wait, "caused_by");
    g_autoptr(GString) causes = g_string_new(json_array_size(ranks) > 1 ? "ranks" : "rank");
    for (size_t i = 0; i < MIN(json_array_size(ranks), CAUSES_SHOWN); i++)
        g_string_append_printf(causes, "%s %d", i > 0 ? "," : "",
                               (int)json_integer_value(json_array_get(ranks, i)));
    if (json_array_size(ranks) > CAUSES_SHOWN)
        g_string_append(causes, ", ...");
    const char *key = json_get_text(wait, "kind");
    g_autofree char *kind = g_strdup(g_strcmp0(key, "wait_at_nxn") == 0 ? "wait at N-to-N" : key);
    g_autofree char *place = format_place(wait);
    g_autofree char *time =
        g_strconcat(json_get_number(wait, "inferred_seconds") > 0 ? "~" : "",
                    format_seconds(json_get_number(wait, "seconds")).text, NULL);
    text_table_add(table, kind != NULL ? g_strdelimit(kind, "_", ' ') : NULL, time,
                   json_get_text(wait, "call"), causes->str, place);
}

static void print_basis(const json_t *trace, GString *out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "From %s events of %s traced rank%s.",
                    format_count(json_get_number(trace, "events")).text,
                    format_count(json_get_number(trace, "ranks")).text,
                    plural_s(json_get_number(trace, "ranks")));
    if (json_get_number(trace, "both_ends_sampled") < 1)
        g_string_append_printf(text, " %s of their messages had both ends sampled.",
                               format_share(json_get_number(trace, "both_ends_sampled")).text);
    if (json_get_number(trace, "inferred_messages") > 0)
        g_string_append_printf(text,
                               " %s messages came after a gap or in a window, and were matched by "
                               "time and size: waits for them (~) may be too long or missed.",
                               format_count(json_get_number(trace, "inferred_messages")).text);
    double unaligned = json_get_number(trace, "unaligned_nodes");
    if (json_get_number(trace, "nodes") - unaligned > 1)
        g_string_append_printf(text, " Clocks agree within %s.",
                               format_seconds(json_get_number(trace, "clock_uncertainty")).text);
    if (unaligned > 0)
        g_string_append_printf(text, " %.0f nodes exchanged too little to check their clocks.",
                               unaligned);
    text_paragraph(out, "  ", "%s", text->str);
}

static void print(const struct text_view *view, GString *out)
{
    const json_t *trace = json_object_get(view->run, "trace");
    const json_t *waits = json_object_get(view->run, "waits");
    if (!json_is_object(trace) || view->rank != NULL || view->node != NULL ||
        view->executable != NULL)
        return;
    g_string_append(out, json_array_size(waits) > 0 ? "\nWait states\n" : "\nNo wait states\n");
    struct text_table *table = text_table_create("Kind|>Time|Call|Waiting for|Where");
    for (size_t i = 0; i < json_array_size(waits) && (view->all || i < ROWS_IN_SUMMARY); i++)
        add_row(table, json_array_get(waits, i));
    text_table_finish(table, out);
    print_basis(trace, out);
}

const struct section waits_section = {
    .name = "waits",
    .order = SECTION_ORDER_WAITS,
    .create = create,
    .destroy = destroy,
    .describe = describe,
    .print = print,
};
