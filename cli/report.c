/* mpiprof report */
#include <stdlib.h>

#include "aggregator/output.h"
#include "aggregator/render/render.h"
#include "cli/command.h"

extern const struct command report_command;

enum {
    TEXT,
    JSON,
    HTML,
    CSV
};
static const char *const formats[] = {
    [TEXT] = "text", [JSON] = "json", [HTML] = "html", [CSV] = "csv", NULL};

struct request {
    const char *report, *table;
    int format;
    struct selection selection;
};

static int render(const void *data, FILE *out, struct error *error)
{
    const struct request *request = data;
    const char *report = request->report;
    const struct selection *selection = &request->selection;
    switch (request->format) {
    case JSON:
        return render_json(report, selection, out, error);
    case HTML:
        return render_html(report, selection, out, error);
    case CSV:
        return render_csv(report, selection, request->table, out, error);
    default:
        return render_text(report, selection, out, error);
    }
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
        .format = command_format(&report_command, format, formats),
        .table = table != NULL ? table : "calls",
        .selection = {.run = (int)command_number(&report_command, "--run", run, 1, INT32_MAX, 0),
                      .rank = rank == NULL ? -1
                                           : (int)command_number(&report_command, "--rank", rank, 0,
                                                                 INT32_MAX, 0),
                      .node = node,
                      .executable = executable,
                      .all = all}};
    if (argc > 1)
        return command_usage_error(&report_command, "give one JOB, not %d", argc);
    if (table != NULL && request.format != CSV)
        return command_usage_error(&report_command, "--table needs --format csv");
    if ((rank != NULL) + (node != NULL) + (executable != NULL) > 1)
        return command_usage_error(&report_command, "give only one of --rank, --node and --exe");

    struct error error;
    g_autofree char *report = command_report_path(argc > 0 ? argv[0] : NULL, &error);
    request.report = report;
    if (report == NULL || output_write(output, force, render, &request, &error) < 0)
        return command_fail(&error);
    return EXIT_SUCCESS;
}

const struct command report_command = {"report", "[JOB]", "Show where a job's time went",
                                       run_report};
