/* mpiprof report */
#include <stdlib.h>

#include "aggregator/output.h"
#include "aggregator/render/render.h"
#include "aggregator/store/store.h"
#include "cli/command.h"

extern const struct command report_command;

struct request {
    char *format, *table, *output;
    gboolean force;
    struct selection selection;
    const char *report;
};

static bool asks_for(const struct request *request, const char *format)
{
    return g_ascii_strcasecmp(request->format != NULL ? request->format : "text", format) == 0;
}

static int render(const void *data, FILE *out, struct error *error)
{
    const struct request *request = data;
    const char *report = request->report;
    const struct selection *selection = &request->selection;
    if (asks_for(request, "json"))
        return render_json(report, selection, out, error);
    if (asks_for(request, "html"))
        return render_html(report, selection, out, error);
    if (asks_for(request, "csv"))
        return render_csv(report, selection, request->table != NULL ? request->table : "calls", out,
                          error);
    return render_text(report, selection, out, error);
}

/* NULL if the request makes sense. */
static const char *fault_of(const struct request *request)
{
    const struct selection *selection = &request->selection;
    if (!asks_for(request, "text") && !asks_for(request, "json") && !asks_for(request, "html") &&
        !asks_for(request, "csv"))
        return "the formats are text, json, html and csv";
    if (request->table != NULL && !asks_for(request, "csv"))
        return "--table needs --format csv";
    if ((selection->rank >= 0) + (selection->node != NULL) + (selection->executable != NULL) > 1)
        return "give only one of --rank, --node and --exe";
    return NULL;
}

static bool parse_number(const char *text, int least, int *number)
{
    gint64 value = *number;
    if (text != NULL && !g_ascii_string_to_signed(text, 10, least, INT32_MAX, &value, NULL))
        return false;
    *number = (int)value;
    return true;
}

static int report_on(const char *job, struct request *request)
{
    struct error error;
    g_autofree char *resolved = store_resolve(job, command_policy_path(), &error);
    g_autofree char *report = resolved != NULL ? store_report(resolved, &error) : NULL;
    if (report == NULL)
        return command_fail(&error);
    request->report = report;
    int status = output_write(request->output, request->force, render, request, &error);
    return status < 0 ? command_fail(&error) : EXIT_SUCCESS;
}

static int run_report(int argc, char **argv)
{
    g_autofree char *format = NULL, *table = NULL, *output = NULL;
    g_autofree char *run = NULL, *rank = NULL, *node = NULL, *executable = NULL;
    gboolean force = FALSE, all = FALSE;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format, "text (default), json, html or csv", "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file", "FILE"},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &force, "Replace that file if it exists", NULL},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "Text: whole tables, not one screen", NULL},
        {"table", 0, 0, G_OPTION_ARG_STRING, &table, "CSV: calls (default), sites, per_rank, ...",
         "NAME"},
        {"run", 0, 0, G_OPTION_ARG_STRING, &run, "Only this run, counted from 1", "NUMBER"},
        {"rank", 0, 0, G_OPTION_ARG_STRING, &rank, "Only this world rank", "R"},
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &node, "Only the ranks on this node", "HOST"},
        {"exe", 0, 0, G_OPTION_ARG_FILENAME, &executable, "Only the ranks of this executable",
         "NAME"},
        {NULL},
    };
    command_parse(&report_command, options, FALSE, &argc, &argv);
    struct request request = {
        .format = format,
        .table = table,
        .output = output,
        .force = force,
        .selection = {.rank = -1, .node = node, .executable = executable, .all = all}};
    if (argc > 1)
        return command_usage_error(&report_command, "give one JOB, not %d", argc);
    if (!parse_number(rank, 0, &request.selection.rank))
        return command_usage_error(&report_command, "'%s' is not a rank", rank);
    if (!parse_number(run, 1, &request.selection.run))
        return command_usage_error(&report_command, "'%s' is not a run's number, from 1", run);
    if (fault_of(&request) != NULL)
        return command_usage_error(&report_command, "%s", fault_of(&request));
    return report_on(argc > 0 ? argv[0] : NULL, &request);
}

const struct command report_command = {"report", "[JOB]", "Show where a job's time went",
                                       run_report};
