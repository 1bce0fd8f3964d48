#include <stdio.h>
#include <stdlib.h>

#include "aggregator/json.h"
#include "aggregator/live/describe.h"
#include "aggregator/live/gather.h"
#include "aggregator/store/store.h"
#include "cli/command.h"

extern const struct command live_command;

static int live_main(int argc, char **argv)
{
    g_autofree char *format = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json", "FORMAT"},
        {0},
    };
    command_parse(&live_command, options, FALSE, &argc, &argv);
    bool as_json = g_strcmp0(format, "json") == 0;
    if (format != NULL && !as_json && !g_str_equal(format, "text"))
        return command_usage_error(&live_command, "--format is text or json, not '%s'", format);
    if (argc > 1)
        return command_usage_error(&live_command, "name one job");

    struct error error;
    g_autofree char *results =
        store_resolve(argc > 0 ? argv[0] : NULL, command_policy_path(), &error);
    g_autoptr(GPtrArray) glances =
        results != NULL ? live_gather(results, command_policy_path(), &error) : NULL;
    if (glances == NULL)
        return command_fail(&error);
    g_autoptr(json_t) document = live_describe(glances);
    if (as_json) {
        json_dumpf(document, stdout, JSON_REPORT_FLAGS);
        putchar('\n');
    } else {
        g_autofree char *text = live_as_text(document);
        fputs(text, stdout);
    }
    return EXIT_SUCCESS;
}

const struct command live_command = {
    "live", "[JOB]", "Show what the ranks of a running job are doing, and for how long", live_main};
