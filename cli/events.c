#include <stdlib.h>

#include "aggregator/trace/listing.h"
#include "cli/trace_options.h"

extern const struct command events_command;

static int run(int argc, char **argv)
{
    g_autofree char *calls = NULL, *limit = NULL;
    gboolean stacks = FALSE;
    const GOptionEntry options[] = {
        {"call", 'c', 0, G_OPTION_ARG_FILENAME, &calls, "Only these calls, such as Send,Wait*",
         "NAMES"},
        {"stacks", 0, 0, G_OPTION_ARG_NONE, &stacks, "Show each call's callers too", NULL},
        {"limit", 'n', 0, G_OPTION_ARG_FILENAME, &limit, "Stop after this many events", "N"},
        {0},
    };
    struct trace_selection selection;
    trace_options_parse(&events_command, options, &argc, &argv, &selection);
    g_auto(GStrv) patterns = calls != NULL ? g_strsplit(calls, ",", 0) : NULL;
    const struct listing_options listing = {
        (const char *const *)patterns,
        stacks,
        command_number(&events_command, "--limit", limit, 1, INT64_MAX, 0),
    };

    struct error error;
    struct trace *trace = trace_options_open(argc > 0 ? argv[0] : NULL, &error);
    int result =
        trace != NULL ? trace_write_listing(trace, &selection, &listing, stdout, &error) : -1;
    trace_close(trace);
    return result == 0 ? EXIT_SUCCESS : command_fail(&error);
}

const struct command events_command = {"events", "[JOB]", "Print the events of a trace", run};
