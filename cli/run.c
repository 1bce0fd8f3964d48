#include "sampler/run/run.h"
#include "cli/command.h"

extern const struct command run_command;

static int run_main(int argc, char **argv)
{
    g_autofree char *folder = NULL, *spec = NULL;
    gboolean force = FALSE;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &folder,
         "The results folder, which all nodes must share (default: a new mpiprof-* here)", "DIR"},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &force, "Replace earlier results in DIR", NULL},
        {"profile", 'p', 0, G_OPTION_ARG_FILENAME, &spec, "What to record (default: adaptive)",
         "SPEC"},
        {0},
    };
    command_parse(&run_command, options, TRUE, &argc, &argv);
    if (argc == 0)
        return command_usage_error(&run_command, "name the command to profile");

    struct error error;
    struct decision decision;
    struct policy *policy = policy_load(command_policy_path(), &error);
    if (policy == NULL)
        return command_fail(&error);
    int code =
        policy_decide(policy, NULL, spec != NULL ? spec : "", &decision, &error) != 0
            ? command_usage_error(&run_command, "%s", error.text)
            : run_profiled(&(struct run_request){argv, policy, &decision.spec, folder, force});
    policy_destroy(policy);
    return code;
}

const struct command run_command = {
    "run", "-- COMMAND...", "Profile a program without Slurm, around mpirun or under it", run_main};
