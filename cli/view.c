#include <stdlib.h>

#include "aggregator/html/viewer.h"
#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/report.h"
#include "aggregator/store/store.h"
#include "cli/trace_options.h"

extern const struct command view_command;

static int write_page(const void *page, FILE *out, struct error *error)
{
    return fputs(page, out) != EOF ? 0 : error_set(error, "cannot write the page: %m");
}

static char *make_page(struct viewer_request request, const char *job, struct error *error)
{
    g_autofree char *resolved = store_resolve(job, command_policy_path(), error);
    g_autofree char *path = resolved != NULL ? store_report(resolved, error) : NULL;
    g_autoptr(json_t) report =
        path != NULL ? report_load_parts(path, (struct report_parts){.key = "trace"}, error) : NULL;
    request.trace = report != NULL ? trace_options_open(resolved, error) : NULL;
    if (request.trace == NULL)
        return NULL;
    request.report = report;
    request.job = job != NULL ? job : resolved;
    char *page = html_viewer_page(&request, error);
    trace_close(request.trace);
    return page;
}

static int run(int argc, char **argv)
{
    g_autofree char *path = NULL, *finding = NULL, *max_events = NULL;
    gboolean force = FALSE;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The page to write", "FILE.html"},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &force, "Replace it if it exists", NULL},
        {"finding", 0, 0, G_OPTION_ARG_FILENAME, &finding, "Open at the moment of this finding",
         "N"},
        {"max-events", 0, 0, G_OPTION_ARG_FILENAME, &max_events,
         "Beyond this many, an overview and a window (default: " G_STRINGIFY(
             VIEWER_DEFAULT_EVENTS) ")",
         "N"},
        {0},
    };
    struct viewer_request request = {0};
    trace_options_parse(&view_command, options, &argc, &argv, &request.selection);
    request.finding = (int)command_number(&view_command, "--finding", finding, 1, INT32_MAX, 0);
    request.max_events = command_number(&view_command, "--max-events", max_events, 100,
                                        VIEWER_MOST_EVENTS, VIEWER_DEFAULT_EVENTS);
    if (path == NULL)
        return command_usage_error(&view_command, "name the page to write with -o");

    struct error error;
    if (output_check(path, force, &error) != 0)
        return command_fail(&error);
    g_autofree char *page = make_page(request, argc > 0 ? argv[0] : NULL, &error);
    if (page == NULL || output_write(path, force, write_page, page, &error) != 0)
        return command_fail(&error);
    return EXIT_SUCCESS;
}

const struct command view_command = {"view", "[JOB] -o FILE.html",
                                     "Write a traced job's timeline as a page for a browser", run};
