#include <stdlib.h>

#include "aggregator/store/store.h"
#include "cli/command.h"

extern const struct command keep_command;

static int run(int argc, char **argv)
{
    gboolean release = FALSE;
    const GOptionEntry options[] = {
        {"release", 0, 0, G_OPTION_ARG_NONE, &release, "Let the jobs expire again", NULL},
        {0},
    };
    command_parse(&keep_command, options, FALSE, &argc, &argv);
    if (argc == 0)
        return command_usage_error(&keep_command, "which job?");
    int status = EXIT_SUCCESS;
    for (int i = 0; i < argc; i++) {
        struct error error;
        g_autofree char *results = store_resolve(argv[i], command_policy_path(), &error);
        if (results == NULL || store_keep(results, !release, &error) < 0)
            status = command_fail(&error);
    }
    return status;
}

const struct command keep_command = {"keep", "JOB...", "Spare jobs from the store's expiry", run};
