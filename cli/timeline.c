#include <stdlib.h>

#include "aggregator/output.h"
#include "aggregator/trace/database.h"
#include "cli/trace_options.h"

extern const struct command timeline_command;

static int run(int argc, char **argv)
{
    g_autofree char *path = NULL;
    gboolean force = FALSE;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The database to write", "DB"},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &force, "Replace it if it exists", NULL},
        {0},
    };
    struct trace_selection selection;
    trace_options_parse(&timeline_command, options, &argc, &argv, &selection);
    if (path == NULL)
        return command_usage_error(&timeline_command, "name the database with -o");

    struct error error;
    if (output_check(path, force, &error) != 0)
        return command_fail(&error);
    struct trace *trace = trace_options_open(argc > 0 ? argv[0] : NULL, &error);
    int result = trace != NULL ? trace_write_database(trace, &selection, path, force, &error) : -1;
    trace_close(trace);
    return result == 0 ? EXIT_SUCCESS : command_fail(&error);
}

const struct command timeline_command = {"timeline", "[JOB] -o DB",
                                         "Write a trace as an SQLite database", run};
