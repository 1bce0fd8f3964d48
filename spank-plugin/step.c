/* The plugin in slurmstepd. As root it only asks whether variables are set: what they
 * say is read in the task, as the user. */
#include <slurm/slurm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/log.h"
#include "sampler/collector/counters/uncore_launch.h"
#include "spank-plugin/core.h"
#include "spank-plugin/deposit.h"
#include "spank-plugin/errand.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/layout.h"
#include "spank-plugin/membership.h"
#include "spank-plugin/node.h"
#include "spank-plugin/scratch_cap.h"
#include "spank-plugin/slurm_job.h"
#include "spank-plugin/variables.h"

/* One slurmstepd serves one step, and its tasks inherit this. */
static struct {
    bool batch;
    bool candidate; /* it may be profiled, and all below is set */
    bool requested;
    const char *policy_path;
    struct policy *policy;
    struct scratch_job scratch;
    bool must_ship; /* scratch was made, and has not been shipped yet */
    int scratch_mount;
    struct error obstacle;
    struct slurm_job job; /* of a batch step */
    struct error job_error;
    int uncore;
    uint32_t tasks_ended;
} state = {.scratch_mount = -1, .uncore = -1};

static void set_variable(void *spank, const char *name, const char *value)
{
    if (value != NULL)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

static void open_uncore(spank_t spank)
{
    char *cores = NULL;
    struct error error;
    if (spank_get_item(spank, S_JOB_ALLOC_CORES, &cores) != ESPANK_SUCCESS || cores == NULL ||
        !layout_fills_node(cores))
        return;
    state.uncore = uncore_launch(state.scratch.uid, state.scratch.gid, &error);
    if (state.uncore < 0)
        slurm_verbose("mpiprof: %s", error.text);
}

static bool awaits_deposit(spank_t spank)
{
    return step_variable(spank, ENV_DECIDED) == NULL && step_variable(spank, ENV_TICKET) != NULL;
}

static bool has_only_option(spank_t spank)
{
    char start[2];
    return state.batch && step_variable(spank, ENV_REQUEST) == NULL &&
           spank_getenv(spank, ENV_OPTION, start, sizeof start) != ESPANK_ENV_NOEXIST;
}

static int make_scratch(const void *data, void *answer, struct error *error)
{
    (void)data, (void)answer;
    return scratch_job_make(&state.scratch, state.policy->base.max_scratch_per_node, error);
}

static void open_scratch(spank_t spank)
{
    char place[PATH_MAX + 32];
    snprintf(place, sizeof place, "the scratch folder %s", scratch_root(state.policy));
    if (!scratch_job_is_ready(&state.scratch) &&
        errand_run(place, make_scratch, NULL, NULL, 0, &state.obstacle) < 0)
        return;
    state.must_ship = true;
    state.scratch_mount = scratch_cap_copy(state.scratch.folder);
    if (state.policy->base.uncore)
        open_uncore(spank);
}

static void prepare(spank_t spank, const char *policy_path)
{
    uint32_t step_id = SLURM_EXTERN_CONT;
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    state.batch = step_id == SLURM_BATCH_SCRIPT;
    bool decided = !state.batch && step_variable(spank, ENV_VERDICT) != NULL;
    if (!(decided || state.batch || awaits_deposit(spank)))
        return;
    state.policy_path = policy_path;
    state.policy = policy_load(policy_path, &state.obstacle);
    state.requested = step_variable(spank, ENV_REQUEST) != NULL || has_only_option(spank);
    node_identify_job(spank, state.policy, &state.scratch);
    if (state.policy == NULL) {
        state.candidate = decided || state.batch;
        return;
    }
    state.candidate = decided || state.requested || policy_profiles_unasked(state.policy);
    if (!state.candidate)
        return;
    /* The task is forked from a process with threads, so it cannot safely call Slurm itself. */
    if (state.batch)
        slurm_job_load(state.scratch.id, &state.job, &state.job_error);
    open_scratch(spank);
}

static void enter(void)
{
    scratch_cap_attach(state.scratch_mount, state.scratch.folder);
}

static int give_loaded_job(uint64_t id, struct slurm_job *job, struct error *error)
{
    (void)id;
    *job = state.job;
    return job->record.id != 0 ? 0 : error_set(error, "%s", state.job_error.text);
}

static struct job_facts owner_facts(void)
{
    const struct scratch_job *job = &state.scratch;
    return (struct job_facts){.id = job->id, .uid = job->uid, .gid = job->gid};
}

static void decide_batch_job(const struct environment *environment, struct verdict *verdict)
{
    const struct step step = {
        .facts = owner_facts(),
        .request = environment->get(environment->data, ENV_REQUEST),
        .obstacle = state.obstacle.text[0] != '\0' ? state.obstacle.text : NULL,
        .load_job = give_loaded_job,
    };
    verdict_decide(state.policy, &step, verdict);
    if (verdict->notice.text[0] != '\0')
        log_info("%s", verdict->notice.text);
    char text[VERDICT_TEXT_SIZE];
    injection_publish(environment, &(struct memo){verdict->key, verdict_format(verdict, text)});
}

/* What came from the user's side is held to the site's limits again. */
static int receive_verdict(spank_t spank, struct verdict *verdict, struct error *error)
{
    char deposit[VERDICT_TEXT_SIZE];
    const char *text = step_variable(spank, ENV_VERDICT);
    if (text == NULL) {
        if (deposit_collect(state.policy, step_variable(spank, ENV_TICKET), deposit, error) < 0)
            return -1;
        if (deposit[0] == '\0')
            return 0;
        text = deposit;
    }
    if (verdict_parse(text, verdict, error) < 0)
        return -1;
    if (state.obstacle.text[0] != '\0')
        return error_set(error, "%s", state.obstacle.text);
    const struct job_facts job = owner_facts();
    policy_enforce(state.policy, &job, &verdict->plan);
    return 0;
}

static bool is_first_of_executable(spank_t spank)
{
    int argc = 0;
    char **argv;
    uint32_t task; /* counted within the component */
    if (state.batch || spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_TASK_GLOBAL_ID, &task) != ESPANK_SUCCESS || argc == 0 ||
        layout_is_launcher(argv[0]))
        return false;
    return (task == 0 && step_variable(spank, ENV_TICKET) != NULL) ||
           (argc > 1 && layout_is_first_of_program(argv[1], task));
}

static int join(spank_t spank, const struct environment *environment, const char *node,
                struct verdict *verdict, struct error *error)
{
    char sampler[PATH_MAX], scratch[PATH_MAX];
    /* Checked here, in the task, because a container may hide the installation. */
    if (state.obstacle.text[0] == '\0')
        injection_find_sampler(sampler, &state.obstacle);
    if (state.batch)
        decide_batch_job(environment, verdict);
    else if (receive_verdict(spank, verdict, error) < 0)
        return -1;
    if (verdict->plan.mode == PLAN_OFF)
        return 0;
    if (membership_join(&state.scratch, node, verdict->results, scratch, error) < 0 ||
        injection_apply(environment, verdict, sampler, scratch, error) < 0)
        return -1;
    if (is_first_of_executable(spank)) {
        char rank[16];
        if (spank_getenv(spank, "SLURM_PROCID", rank, sizeof rank) == ESPANK_SUCCESS)
            set_variable(spank, ENV_FIRST_OF_EXECUTABLE, rank);
    }
    if (state.policy_path != NULL)
        spank_setenv(spank, "MPIPROF_POLICY", state.policy_path, 0);
    return 0;
}

static void inject(spank_t spank)
{
    const struct environment environment = {step_variable, set_variable, spank};
    bool unwanted = injection_is_unwanted(&environment);
    injection_withdraw(&environment);
    if (has_only_option(spank))
        set_variable(spank, ENV_REQUEST, spec_of_option(step_variable(spank, ENV_OPTION)));
    if (state.batch) {
        /* These are of the job from which this one was submitted. */
        set_variable(spank, ENV_VERDICT, NULL);
        set_variable(spank, ENV_DECIDED, NULL);
    }
    if (unwanted)
        return;
    if (!state.candidate) {
        /* This spares each of its steps the core and the policy. */
        if (state.batch)
            injection_leave_alone(&environment, state.scratch.id, true);
        return;
    }
    char node[256] = "";
    spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node);
    static struct verdict verdict;
    struct error error;
    int local_task = 0;
    spank_get_item(spank, S_TASK_ID, &local_task);
    if (join(spank, &environment, node, &verdict, &error) == 0 || local_task != 0)
        return;
    log_info("not profiling on %s: %s", node, error.text);
    if (verdict.plan.mode != PLAN_OFF)
        membership_be_missed(&state.scratch, node, verdict.results);
}

static void ship(void)
{
    if (state.must_ship && !scratch_cap_is_unused(state.scratch_mount))
        node_ship(state.policy_path, &state.scratch);
    state.must_ship = false;
}

/* srun returns when it hears of the last task. A user who asked may read the report at once, so
 * the data goes first. Other jobs do not wait for it. */
static void task_ended(spank_t spank)
{
    uint32_t tasks = 0;
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
    if (++state.tasks_ended == tasks && state.requested)
        ship();
}

static void end(void)
{
    ship();
    if (state.uncore >= 0)
        close(state.uncore);
}

const struct step_hooks mpiprof_step = {prepare, enter, inject, task_ended, end};
