/* `mpiprof policy check|explain|ranks`. */
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "aggregator/store/leave_root.h"
#include "cli/command.h"
#include "policies/explain.h"
#include "policies/quantity.h"

extern const struct command policy_command;

static const struct command check_command = {"policy check", "[FILE]",
                                             "Check a policy and show what it sets", NULL};
static const struct command explain_command = {
    "policy explain", "", "Show which rule a job would hit, and the plan that results", NULL};
static const struct command ranks_command = {"policy ranks", "-n N [-p SPEC]",
                                             "Print the sampled ranks, one a line", NULL};

/* These commands need none of root's rights, and are given drafts that anyone may have written. */
static struct policy *load(const char *path, struct error *error)
{
    if (path != NULL && leave_root_to_read(path, error) < 0) {
        error_set(error, "cannot read the policy %s", error->text);
        return NULL;
    }
    return policy_load(path, error);
}

static int run_check(int argc, char **argv)
{
    command_parse(&check_command, NULL, FALSE, &argc, &argv);
    if (argc > 1)
        return command_usage_error(&check_command, "give one file");
    struct error error;
    struct policy *policy = load(argc == 1 ? argv[0] : command_policy_path(), &error);
    if (policy == NULL)
        return command_fail(&error);
    explain_policy(policy, stdout);
    policy_destroy(policy);
    return EXIT_SUCCESS;
}

static void set_user(struct job_facts *job, const char *user)
{
    uint64_t uid = getuid();
    bool is_id = user == NULL || quantity_integer(user, 0, UINT32_MAX, &uid, NULL) == 0;
    const struct passwd *entry = is_id ? getpwuid((uid_t)uid) : getpwnam(user);
    job->user = is_id ? NULL : user;
    job->uid = entry != NULL ? entry->pw_uid : is_id ? (uid_t)uid : (uid_t)-1;
    job->gid = entry != NULL ? entry->pw_gid : (gid_t)-1;
}

#define TEXT_OPTION(name, letter, variable, help, value)                                           \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, variable, help, value                              \
    }

static int run_explain(int argc, char **argv)
{
    static struct job_facts job;
    static char *user, *id_text, *nodes_text, *tasks_text, *spec;
    const GOptionEntry options[] = {
        TEXT_OPTION("spec", 'p', &spec, "What the user gives to --mpiprof (default: no option)",
                    "SPEC"),
        TEXT_OPTION("partition", 0, &job.partition, "The job's partition", "NAME"),
        TEXT_OPTION("account", 'A', &job.account, "Its account", "NAME"),
        TEXT_OPTION("qos", 'q', &job.qos, "Its QOS", "NAME"),
        TEXT_OPTION("user", 'u', &user, "Its user (default: you)", "NAME"),
        {"group", 'g', 0, G_OPTION_ARG_FILENAME_ARRAY, &job.groups,
         "A group, in place of the user's own; may be repeated", "NAME"},
        TEXT_OPTION("name", 'J', &job.name, "Its name", "NAME"),
        TEXT_OPTION("executable", 'e', &job.executable,
                    "What srun starts (default: a batch script)", "PATH"),
        TEXT_OPTION("nodes", 'N', &nodes_text, "Its nodes (default: 1)", "N"),
        TEXT_OPTION("tasks", 'n', &tasks_text, "Its tasks (default: one a node)", "N"),
        TEXT_OPTION("job-id", 'j', &id_text, "Its id, for fractions and seed=job", "ID"),
        {0},
    };
    command_parse(&explain_command, options, FALSE, &argc, &argv);
    if (argc > 0)
        return command_usage_error(&explain_command, "'%s' is not an option", argv[0]);
    job.nodes = (uint32_t)command_number(&explain_command, "--nodes", nodes_text, 1, RANK_MAX, 1);
    job.tasks =
        (uint32_t)command_number(&explain_command, "--tasks", tasks_text, 1, RANK_MAX, job.nodes);
    job.id = command_number(&explain_command, "--job-id", id_text, 0, UINT64_MAX, 0);
    set_user(&job, user);

    struct error error;
    struct policy *policy = load(command_policy_path(), &error);
    int status = policy != NULL ? explain_decision(policy, &job, spec, stdout, &error) : -1;
    policy_destroy(policy);
    return status == 0 ? EXIT_SUCCESS : command_fail(&error);
}

static int run_ranks(int argc, char **argv)
{
    static char *ranks_text, *id_text, *spec;
    const GOptionEntry options[] = {
        TEXT_OPTION("ranks", 'n', &ranks_text, "The size of the world", "N"),
        TEXT_OPTION("spec", 'p', &spec, "As for --mpiprof (default: adaptive)", "SPEC"),
        TEXT_OPTION("job-id", 'j', &id_text, "The job's id, for seed=job", "ID"),
        {0},
    };
    command_parse(&ranks_command, options, FALSE, &argc, &argv);
    if (argc > 0 || ranks_text == NULL)
        return command_usage_error(&ranks_command, "give -n N, and a SPEC after -p");
    uint64_t ranks = command_number(&ranks_command, "-n", ranks_text, 1, RANK_MAX, 0);
    uint64_t job_id = command_number(&ranks_command, "--job-id", id_text, 0, UINT64_MAX, 0);

    struct error error;
    struct decision decision;
    struct policy *policy = load(command_policy_path(), &error);
    int status = policy != NULL ? policy_decide(policy, NULL, spec, &decision, &error) : -1;
    policy_destroy(policy);
    if (status != 0)
        return command_fail(&error);
    if (decision.spec.seed_is_job && id_text == NULL)
        return command_usage_error(&ranks_command, "seed=job needs --job-id");
    if (decision.spec.seed_is_job)
        decision.spec.plan.seed = job_id;
    explain_ranks(&decision.spec.plan, (uint32_t)ranks, stdout);
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    command_parse(&policy_command, NULL, TRUE, &argc, &argv);
    const char *action = argc > 0 ? argv[0] : "";
    if (g_str_equal(action, "check"))
        return run_check(argc, argv);
    if (g_str_equal(action, "explain"))
        return run_explain(argc, argv);
    if (g_str_equal(action, "ranks"))
        return run_ranks(argc, argv);
    return command_usage_error(&policy_command, "say check, explain or ranks");
}

const struct command policy_command = {
    "policy", "check [FILE] | explain [--partition NAME ...] | ranks -n N [-p SPEC]",
    "Check a site policy, explain its decision for a job, or list the sampled ranks", run};
