/* The plugin in srun, sbatch and salloc, which run as the user. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "spank-plugin/core.h"
#include "spank-plugin/deposit.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/layout.h"
#include "spank-plugin/slurm_job.h"
#include "spank-plugin/variables.h"

static struct policy *policy_of_deposit;

static int check_spec(const char *policy_path, const char *spec)
{
    struct error error;
    struct policy *policy = policy_load(policy_path, NULL);
    int result = policy != NULL ? policy_check_spec(policy, spec, &error) : 0;
    policy_destroy(policy);
    if (result < 0)
        slurm_error("mpiprof: %s", error.text);
    return result;
}

static void prepare_components(void)
{
    if (injection_is_unwanted(&own_environment))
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

static void describe_step(spank_t spank, const struct job_kind *kind, struct step *step)
{
    uint32_t id = 0;
    const char *request = getenv(ENV_REQUEST);
    *step = (struct step){
        /* Later releases of srun have no real ids for S_JOB_UID and S_JOB_GID. */
        .facts = {.uid = getuid(), .gid = getgid(), .executable = find_executable(spank)},
        .kind = kind,
        .request = request != NULL && request[0] != '\0' ? request : NULL,
        .load_job = slurm_job_load,
        .find_sampler = injection_find_sampler,
    };
    spank_get_item(spank, S_JOB_ID, &id);
    step->facts.id = id;
}

static void set_precedent(const struct policy *policy, const struct step *step,
                          const struct verdict *spared)
{
    const struct unasked_job job = {step->facts.id, NULL, step->facts.executable, time(NULL)};
    if (step->kind != NULL)
        verdict_set_precedent(PRECEDENT_FOLDER, policy, step, job.now);
    else if (job.executable != NULL &&
             memo_fit(&(struct memo){spared->key, NULL}, job.id, NULL) == MEMO_OF_OTHER_EXECUTABLE)
        precedent_set(PRECEDENT_FOLDER, policy->digest, &job, PRECEDENT_EXECUTABLE, 0);
}

static void decide_anew(const char *policy_path, struct step *step, struct verdict *verdict)
{
    struct error obstacle;
    struct policy *policy = policy_load(policy_path, &obstacle);
    step->obstacle = policy == NULL ? obstacle.text : NULL;
    verdict_decide(policy, step, verdict);
    step->obstacle = NULL;
    if (policy != NULL && step->request == NULL && verdict->plan.mode == PLAN_OFF &&
        !verdict->failed)
        set_precedent(policy, step, verdict);
    policy_destroy(policy);
    char text[VERDICT_TEXT_SIZE];
    /* A user who asked will mend the cause, and ask again. */
    if (!verdict->failed || step->request == NULL)
        memo_leave(&(struct memo){verdict->key, verdict_format(verdict, text)});
}

static void hand_to_components(const char *policy_path, struct verdict *verdict)
{
    char text[VERDICT_TEXT_SIZE];
    struct error error;
    verdict_format(verdict, text);
    policy_of_deposit = policy_load(policy_path, &error);
    if (policy_of_deposit != NULL &&
        deposit_leave(policy_of_deposit, getenv(ENV_TICKET), text, &error) == 0)
        return;
    verdict->plan.mode = PLAN_OFF;
    error_set(&verdict->notice, "not profiling: %s", error.text);
}

static void decide(spank_t spank, const char *policy_path, const struct memo *memo,
                   const struct job_kind *kind)
{
    if (injection_is_unwanted(&own_environment))
        return;
    struct step step;
    describe_step(spank, kind, &step);

    static struct verdict earlier, verdict;
    const enum memo_fit fit = memo_fit(memo, step.facts.id, step.request);
    if (fit != MEMO_OF_OTHER_REQUEST && memo->verdict != NULL &&
        verdict_parse(memo->verdict, &earlier, NULL) == 0)
        step.results = earlier.results;
    if (fit == MEMO_HOLDS && step.results != NULL) {
        verdict = earlier;
        snprintf(verdict.key, sizeof verdict.key, "%s", memo->key);
    } else {
        decide_anew(policy_path, &step, &verdict);
    }

    if (verdict.plan.mode != PLAN_OFF && is_heterogeneous())
        hand_to_components(policy_path, &verdict);
    char text[VERDICT_TEXT_SIZE];
    injection_publish(&own_environment,
                      &(struct memo){verdict.key, verdict_format(&verdict, text)});
    if (verdict.notice.text[0] != '\0')
        slurm_info("mpiprof: %s", verdict.notice.text);
}

static void end(void)
{
    if (policy_of_deposit != NULL)
        deposit_leave(policy_of_deposit, getenv(ENV_TICKET), NULL, NULL);
    policy_destroy(policy_of_deposit);
    policy_of_deposit = NULL;
}

const struct client_hooks mpiprof_client = {check_spec, prepare_components, decide, end};
