/* The plugin in srun, sbatch and salloc, which run as the user. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "spank-plugin/contexts.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/layout.h"
#include "spank-plugin/memo.h"
#include "spank-plugin/slurm_job.h"

/* What the job around this command was given. */
static struct {
    char *request;
    char *verdict;
    char *key;
} inherited;

static struct policy *policy_of_deposit;

static char *copy_variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? strdup(value) : NULL;
}

void client_start(void)
{
    if (getenv("SLURM_JOB_ID") != NULL)
        inherited.request = copy_variable(ENV_REQUEST);
}

int client_take_option(const char *policy_path, const char *spec)
{
    /* A bare option comes as any of these. */
    if (spec == NULL || spec[0] == '\0' || strcmp(spec, "(null)") == 0)
        spec = "adaptive";
    setenv(ENV_REQUEST, spec, 1);
    /* The site may have dropped a profile while the job waited. Its steps must still run. */
    if (inherited.request != NULL && strcmp(inherited.request, spec) == 0)
        return 0;
    struct error error;
    struct policy *policy = policy_load(policy_path, NULL);
    int result = policy != NULL ? policy_check_spec(policy, spec, &error) : 0;
    policy_destroy(policy);
    if (result < 0)
        slurm_error("mpiprof: %s", error.text);
    return result;
}

/* Components are parted by colons on the command line. Within a plain job, nothing else shows it.
 */
static bool has_components(void)
{
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    if (arguments == NULL)
        return true;
    char *argument = NULL;
    size_t size = 0;
    bool found = getenv("SLURM_HET_SIZE") != NULL;
    while (!found && getdelim(&argument, &size, '\0', arguments) > 0)
        found = strcmp(argument, ":") == 0;
    free(argument);
    fclose(arguments);
    return found;
}

void client_prepare(void)
{
    inherited.verdict = copy_variable(ENV_VERDICT);
    inherited.key = copy_variable(ENV_DECIDED);
    static struct memo memo;
    if (inherited.key == NULL && memo_read(&memo)) {
        inherited.key = memo.key;
        inherited.verdict = memo.verdict;
    }
    unsetenv(ENV_VERDICT);
    unsetenv(ENV_DECIDED);
    unsetenv(ENV_TICKET);
    if (!has_components() || injection_is_unwanted(&own_environment))
        return;
    char ticket[64];
    snprintf(ticket, sizeof ticket, "%d.%" PRIu64, (int)getpid(), clock_monotonic_ns());
    setenv(ENV_TICKET, ticket, 1);
}

static bool is_heterogeneous(void)
{
    return getenv(ENV_TICKET) != NULL;
}

/* Under --multi-prog, the "program" is a file that names the programs. */
static const char *find_executable(spank_t spank)
{
    int argc = 0;
    char **argv;
    if (spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS || argc == 0 ||
        is_heterogeneous() || layout_is_launcher(argv[0]) ||
        (argc > 1 && layout_is_first_of_program(argv[1], 0)))
        return NULL;
    return argv[0];
}

static void describe_step(spank_t spank, struct step *step)
{
    uint32_t id = 0;
    const char *request = getenv(ENV_REQUEST);
    *step = (struct step){
        /* Later releases of srun have no real ids for S_JOB_UID and S_JOB_GID. */
        .uid = getuid(),
        .gid = getgid(),
        .request = request != NULL && request[0] != '\0' ? request : NULL,
        .executable = find_executable(spank),
        .load_job = slurm_job_load,
        .find_sampler = injection_find_sampler,
    };
    spank_get_item(spank, S_JOB_ID, &id);
    step->job_id = id;
}

static void decide_anew(const char *policy_path, struct step *step, struct verdict *verdict)
{
    struct error obstacle;
    struct policy *policy = policy_load(policy_path, &obstacle);
    step->obstacle = policy == NULL ? obstacle.text : NULL;
    verdict_decide(policy, step, verdict);
    step->obstacle = NULL;
    policy_destroy(policy);
    memo_write(verdict);
}

static void hand_to_components(const char *policy_path, struct verdict *verdict)
{
    char text[VERDICT_TEXT_SIZE];
    struct error error;
    verdict_format(verdict, text);
    policy_of_deposit = policy_load(policy_path, &error);
    if (policy_of_deposit != NULL &&
        verdict_deposit(policy_of_deposit, getenv(ENV_TICKET), text, &error) == 0)
        return;
    verdict->plan.mode = PLAN_OFF;
    error_set(&verdict->notice, "not profiling: %s", error.text);
}

void client_decide(spank_t spank, const char *policy_path)
{
    if (injection_is_unwanted(&own_environment))
        return;
    struct step step;
    describe_step(spank, &step);

    static struct verdict earlier, verdict;
    verdict_key(step.job_id, step.request, earlier.key);
    bool same_request = inherited.key != NULL && strcmp(inherited.key + 1, earlier.key + 1) == 0;
    if (inherited.verdict == NULL || verdict_parse(inherited.verdict, &earlier, NULL) < 0)
        plan_init(&earlier.plan);
    if (same_request && earlier.plan.mode != PLAN_OFF)
        step.results = earlier.results;
    if (same_request && inherited.key[0] == VERDICT_FOR_ALL)
        verdict = earlier;
    else
        decide_anew(policy_path, &step, &verdict);

    if (verdict.plan.mode != PLAN_OFF && is_heterogeneous())
        hand_to_components(policy_path, &verdict);
    injection_publish(&own_environment, &verdict);
    if (verdict.notice.text[0] != '\0')
        slurm_info("mpiprof: %s", verdict.notice.text);
}

void client_end(void)
{
    if (policy_of_deposit != NULL)
        verdict_deposit(policy_of_deposit, getenv(ENV_TICKET), NULL, NULL);
    policy_destroy(policy_of_deposit);
    policy_of_deposit = NULL;
}
