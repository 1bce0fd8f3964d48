#include "aggregator/html/viewer.h"

#include <math.h>

#include "aggregator/html/assets.h"
#include "aggregator/html/page.h"
#include "aggregator/html/summary.h"
#include "aggregator/html/timeline_data.h"
#include "aggregator/json.h"

/* The report's run that the trace is of, or NULL. */
static json_t *traced_run(const struct viewer_request *request)
{
    size_t i;
    json_t *run;
    json_array_foreach(json_object_get(request->report, "runs"), i, run)
    {
        if (json_get_number(run, "number") == (double)trace_summary(request->trace)->run)
            return run;
    }
    return NULL;
}

/* In seconds; NAN if there is no such finding, or it has no moment. */
static double moment_start(json_t *findings, size_t index)
{
    return json_get_number(json_object_get(json_array_get(findings, index), "moment"), "start");
}

/* Where the window of a large trace should lie: at the chosen finding, else the costliest. */
static int64_t focus_of(json_t *findings, int chosen)
{
    for (size_t i = MAX(chosen, 1) - 1; i < json_array_size(findings); i++) {
        if (moment_start(findings, i) >= 0)
            return llround(moment_start(findings, i) * 1e9);
    }
    return 0;
}

/* The command that shows the same ranks of the same run, once it is given times. */
static char *window_command(const struct viewer_request *request)
{
    const struct trace_summary *summary = trace_summary(request->trace);
    const struct trace_selection *selection = &request->selection;
    g_autofree char *job = shell_word(request->job);
    GString *command = g_string_new(NULL);
    g_string_printf(command, "mpiprof view %s -o window.html", job);
    if (summary->runs > 1)
        g_string_append_printf(command, " --run %zu", summary->run);
    for (size_t i = 0; i < selection->rank_ranges; i++)
        g_string_append_printf(command, "%s%d-%d", i == 0 ? " --rank " : ",",
                               selection->ranks[2 * i], selection->ranks[2 * i + 1]);
    return g_string_free(command, FALSE);
}

static char *page_of(const char *title, const struct timeline_data *data)
{
    g_autofree char *header = html_data(data->header);
    g_autofree char *numbers = g_base64_encode(data->numbers->data, data->numbers->len);
    GString *page = html_app_begin(title, asset_viewer_style, asset_viewer_script);
    g_string_append(page, asset_viewer_body);
    g_string_append(page, "<script type=\"text/plain\" id=\"numbers\">");
    g_string_append(page, numbers);
    g_string_append(page, "</script>\n");
    return html_app_end(page, header, asset_viewer_script);
}

char *html_viewer_page(const struct viewer_request *request, struct error *error)
{
    json_t *findings = json_object_get(traced_run(request), "findings");
    if (request->finding > 0 && isnan(moment_start(findings, request->finding - 1))) {
        if ((size_t)request->finding > json_array_size(findings))
            error_set(error, "there is no finding %d: this run has %zu", request->finding,
                      json_array_size(findings));
        else
            error_set(error, "finding %d is about the whole run, not one moment", request->finding);
        return NULL;
    }
    struct timeline_data data;
    if (timeline_data_read(request->trace, &request->selection, request->max_events,
                           focus_of(findings, request->finding), &data, error) != 0)
        return NULL;

    g_autofree char *job = job_title(request->report);
    g_autofree char *title =
        g_strconcat(job, trace_is_partial(request->trace) ? " (partial trace)" : "", NULL);
    g_autofree char *command = window_command(request);
    json_object_set_new(data.header, "title", json_text(title));
    json_object_set_new(data.header, "command", json_text(command));
    json_object_set_new(data.header, "findings", findings ? json_incref(findings) : json_array());
    json_object_set_new(data.header, "shownFinding", json_integer(request->finding));
    char *page = page_of(title, &data);
    json_decref(data.header);
    g_byte_array_unref(data.numbers);
    return page;
}
