/* `mpiprof doctor`. */
#include <stdio.h>
#include <stdlib.h>

#include "aggregator/site/doctor.h"
#include "cli/command.h"

extern const struct command doctor_command;

static int run(int argc, char **argv)
{
    g_autofree char *address = NULL;
    const GOptionEntry options[] = {
        {"mail", 0, 0, G_OPTION_ARG_FILENAME, &address, "Also send a test message", "ADDRESS"},
        {0},
    };
    command_parse(&doctor_command, options, FALSE, &argc, &argv);
    if (argc > 0)
        return command_usage_error(&doctor_command, "'%s' is not an option", argv[0]);
    g_autoptr(GString) out = g_string_new(NULL);
    unsigned faults = doctor_examine(command_policy_path(), address, out);
    fputs(out->str, stdout);
    return faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {"doctor", "",
                                       "Check this installation, and say how to mend it", run};
