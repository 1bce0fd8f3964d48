#include <stdlib.h>

#include "aggregator/store/leave_root.h"
#include "aggregator/trace/query.h"
#include "cli/trace_options.h"

extern const struct command query_command;

static const char *const formats[] = {
    [QUERY_TABLE] = "table", [QUERY_CSV] = "csv", [QUERY_JSON] = "json", NULL};

static int run(int argc, char **argv)
{
    g_autofree char *page = NULL, *page_size = NULL, *calls = NULL, *format = NULL;
    gboolean detail = FALSE;
    const GOptionEntry options[] = {
        {"page", 'p', 0, G_OPTION_ARG_FILENAME, &page, "The page to show (default: 1)", "N"},
        {"page-size", 's', 0, G_OPTION_ARG_FILENAME, &page_size, "Events a page (default: 20)",
         "N"},
        {"call", 'c', 0, G_OPTION_ARG_FILENAME, &calls, "Only these calls, such as Send,Wait*",
         "NAMES"},
        {"detail", 'd', 0, G_OPTION_ARG_NONE, &detail, "Whole stacks, with files and lines", NULL},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "table (default), csv or json", "FORMAT"},
        {0},
    };
    struct query query = {0};
    trace_options_parse(&query_command, options, &argc, &argv, &query.selection);
    if (argc == 0)
        return command_usage_error(&query_command, "name a database that `mpiprof timeline` made");
    if (trace_options_run() != 0)
        return command_usage_error(&query_command, "a database holds one run: give --run to "
                                                   "`mpiprof timeline`");
    g_auto(GStrv) patterns = calls != NULL ? g_strsplit(calls, ",", 0) : NULL;
    query.calls = (const char *const *)patterns;
    query.page = (int64_t)command_number(&query_command, "--page", page, 1, QUERY_MOST_PAGES, 1);
    query.page_size =
        (int64_t)command_number(&query_command, "--page-size", page_size, 1, QUERY_MOST_ROWS, 20);
    query.detail = detail;
    query.format = command_format(&query_command, format, formats);

    struct error error;
    if (leave_root_to_read(argv[0], &error) < 0)
        return command_fail(&error);
    return query_write_page(argv[0], &query, stdout, &error) == 0 ? EXIT_SUCCESS
                                                                  : command_fail(&error);
}

const struct command query_command = {"query", "DB", "Show a page of a timeline database", run};
