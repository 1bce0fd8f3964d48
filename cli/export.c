#include <stdlib.h>

#include "aggregator/hotspots/folded.h"
#include "aggregator/hotspots/selected_ranks.h"
#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/report.h"
#include "aggregator/trace/export.h"
#include "cli/trace_options.h"

extern const struct command export_command;

struct request {
    const char *job, *path;
    gboolean force;
    struct trace_selection selection;
};

static int write_chrome(const void *data, FILE *out, struct error *error)
{
    const struct request *request = data;
    struct trace *trace = trace_options_open(request->job, error);
    int result = trace != NULL ? trace_write_chrome(trace, &request->selection, out, error) : -1;
    trace_close(trace);
    return result;
}

static int write_folded_part(const void *data, FILE *out, struct error *error)
{
    const struct request *request = data;
    g_autofree char *folder = trace_options_folder(request->job, error);
    g_autoptr(json_t) part =
        folder != NULL ? hotspots_of_ranks(folder, &request->selection, trace_options_run(), error)
                       : NULL;
    return part != NULL ? hotspots_write_folded(part, out, error) : -1;
}

static int write_folded(const void *data, FILE *out, struct error *error)
{
    const struct request *request = data;
    g_autofree char *path = command_report_path(request->job, error);
    const struct report_parts parts = {.key = "cpu_profile"};
    g_autoptr(json_t) report = path != NULL ? report_load_parts(path, parts, error) : NULL;
    report_warn_if_partial(report, path);
    report_warn_of_gaps(report, GAPS_IN_SAMPLES);
    return report != NULL ? hotspots_write_folded(report, out, error) : -1;
}

static int export_otf2(const struct request *request, struct error *error)
{
    struct trace *trace = trace_options_open(request->job, error);
    int result = trace != NULL ? trace_write_otf2(trace, &request->selection, request->path,
                                                  request->force, error)
                               : -1;
    trace_close(trace);
    return result;
}

static bool has_window(const struct trace_selection *selection)
{
    return selection->from != 0 || selection->to != INT64_MAX;
}

static int run(int argc, char **argv)
{
    g_autofree char *format = NULL, *path = NULL;
    struct request request = {0};
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "chrome (Perfetto), otf2 (Vampir, ViTE) or folded (flame graphs)", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
         "The file (default: standard output); for otf2, a folder", "PATH"},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &request.force, "Replace it if it exists", NULL},
        {0},
    };
    trace_options_parse(&export_command, options, &argc, &argv, &request.selection);
    request.job = argc > 0 ? argv[0] : NULL;
    request.path = path;

    struct error error;
    int result;
    if (g_strcmp0(format, "chrome") == 0) {
        result = output_write(path, request.force, write_chrome, &request, &error);
    } else if (g_strcmp0(format, "otf2") == 0) {
        if (path == NULL)
            return command_usage_error(&export_command, "name the archive's folder with -o");
        result = export_otf2(&request, &error);
    } else if (g_strcmp0(format, "folded") == 0) {
        if (has_window(&request.selection))
            return command_usage_error(&export_command, "folded stacks take no --from or --to");
        bool is_whole = request.selection.ranks == NULL && trace_options_run() == 0;
        result = output_write(path, request.force, is_whole ? write_folded : write_folded_part,
                              &request, &error);
    } else {
        return command_usage_error(&export_command, "--format is chrome, otf2 or folded");
    }
    return result == 0 ? EXIT_SUCCESS : command_fail(&error);
}

const struct command export_command = {"export", "[JOB] --format FORMAT -o PATH",
                                       "Write a trace or CPU samples for another viewer", run};
