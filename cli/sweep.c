#include "aggregator/store/sweep.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/slurm_query.h"
#include "aggregator/store/store.h"
#include "cli/command.h"

extern const struct command sweep_command;

#define NODE_TIME_LIMIT_SECONDS 1800

/* Nobody reads this process's stderr, and what it leaves undone the sweep takes up. */
static int finish_on_node(const char *results, const struct policy *policy)
{
    struct error error;
    struct job_record record = {0};
    alarm(NODE_TIME_LIMIT_SECONDS);
    job_record_read(results, &record, NULL);
    policy_open_log(policy, record.id);
    return store_finish(results, policy, STORE_ON_NODE, &error) < 0 ? command_fail(&error)
                                                                    : EXIT_SUCCESS;
}

static int finish_jobs(char **jobs, const struct policy *policy)
{
    int status = EXIT_SUCCESS;
    for (struct error error; *jobs != NULL; jobs++) {
        g_autofree char *results = store_resolve(*jobs, command_policy_path(), &error);
        if (results == NULL || sweep_job(results, policy, &error) < 0)
            status = command_fail(&error);
    }
    return status;
}

static int run(int argc, char **argv)
{
    gboolean scratch_only = FALSE;
    g_autofree char *on_node = NULL;
    const GOptionEntry options[] = {
        {"scratch-only", 0, 0, G_OPTION_ARG_NONE, &scratch_only,
         "Only ship what ended jobs left on this node", NULL},
        {"on-node", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &on_node, NULL, NULL},
        {0},
    };
    command_parse(&sweep_command, options, FALSE, &argc, &argv);
    struct error error;
    struct policy *policy = policy_load(command_policy_path(), &error);
    if (policy == NULL)
        return command_fail(&error);
    int status = EXIT_SUCCESS;
    if (on_node != NULL) {
        status = finish_on_node(on_node, policy);
    } else if (argc > 0) {
        status = finish_jobs(argv, policy);
    } else {
        slurm_query_rescue_scratch(policy->path);
        if (!scratch_only && sweep_store(policy) < 0)
            status = EXIT_FAILURE;
    }
    policy_destroy(policy);
    return status;
}

const struct command sweep_command = {
    "sweep", "[JOB...]", "Finish stragglers, send pending mail, expire old results", run};
