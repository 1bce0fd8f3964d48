#include <stdio.h>
#include <stdlib.h>

#include "aggregator/counters/plan_report.h"
#include "aggregator/json.h"
#include "aggregator/store/leave_root.h"
#include "cli/command.h"

extern const struct command counters_command;

static int run(int argc, char **argv)
{
    g_autofree char *topology = NULL;
    g_autofree char *set = NULL;
    g_autofree char *format = NULL;
    const GOptionEntry options[] = {
        {"topology", 0, 0, G_OPTION_ARG_FILENAME, &topology,
         "Plan for the machine that `lstopo FILE.xml` described", "XML"},
        {"set", 0, 0, G_OPTION_ARG_STRING, &set, "The counter set, as in counters=SET", "SET"},
        {"format", 0, 0, G_OPTION_ARG_STRING, &format, "text (the default) or json", "FORMAT"},
        {0},
    };
    command_parse(&counters_command, options, FALSE, &argc, &argv);
    if (argc > 0)
        return command_usage_error(&counters_command, "unexpected argument '%s'", argv[0]);
    bool as_json =
        command_format(&counters_command, format, (const char *[]){"text", "json", NULL}) == 1;

    struct error error;
    if (topology != NULL && leave_root_to_read(topology, &error) < 0)
        return command_fail(&error);
    g_autoptr(json_t) plan = plan_report_create(topology, set != NULL ? set : "", &error);
    if (plan == NULL)
        return command_fail(&error);
    g_autoptr(GString) out = g_string_new(NULL);
    if (as_json) {
        json_append_value(out, plan);
        g_string_append_c(out, '\n');
    } else {
        plan_report_print(plan, out);
    }
    fputs(out->str, stdout);
    return EXIT_SUCCESS;
}

const struct command counters_command = {
    .name = "counters",
    .usage = "",
    .summary = "Show how a machine's hardware counters are used",
    .run = run,
};
