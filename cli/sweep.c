#include "aggregator/store/sweep.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/leave_root.h"
#include "aggregator/store/slurm_query.h"
#include "aggregator/store/store.h"
#include "aggregator/store/upkeep.h"
#include "cli/command.h"
#include "policies/quantity.h"
#include "spank-plugin/helper.h"

extern const struct command sweep_command;

#define DEFAULT_WAIT_SECONDS 60

/* Nobody reads this process's stderr, and what it leaves undone the sweep takes up. */
static int finish_on_node(const char *results, const struct policy *policy)
{
    struct error error;
    struct job_record record = {0};
    alarm(HELPER_LIMIT_SECONDS);
    if (leave_root_to_read(results, &error) < 0)
        return command_fail(&error);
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
        if (results == NULL || upkeep_job(results, policy, &error) < 0)
            status = command_fail(&error);
    }
    return status;
}

static unsigned parse_wait(const char *text)
{
    struct error error;
    uint64_t ns = DEFAULT_WAIT_SECONDS * NS_PER_SECOND;
    if (text != NULL && quantity_duration(text, &ns, &error) != 0)
        exit(command_usage_error(&sweep_command, "--wait: %s", error.text));
    return (unsigned)CLAMP(ns / NS_PER_SECOND, 1, HELPER_LIMIT_SECONDS);
}

static int run(int argc, char **argv)
{
    gboolean scratch_only = FALSE;
    g_autofree char *on_node = NULL, *wait = NULL;
    const GOptionEntry options[] = {
        {"scratch-only", 0, 0, G_OPTION_ARG_NONE, &scratch_only,
         "Only ship what ended jobs left on this node", NULL},
        {"wait", 0, 0, G_OPTION_ARG_STRING, &wait,
         "Leave a user's work to go on by itself after this long (default: 1min)", "TIME"},
        {"on-node", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &on_node, NULL, NULL},
        {0},
    };
    command_parse(&sweep_command, options, FALSE, &argc, &argv);
    const unsigned wait_seconds = parse_wait(wait);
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
        slurm_query_rescue_scratch(policy->path, (int)wait_seconds * 1000);
        if (!scratch_only && sweep_store(policy, wait_seconds) < 0)
            status = EXIT_FAILURE;
    }
    policy_destroy(policy);
    return status;
}

const struct command sweep_command = {
    "sweep", "[JOB...]", "Finish stragglers, send pending mail, expire old results", run};
