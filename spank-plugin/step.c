/* The plugin in slurmstepd and slurmd. As root it only asks whether variables are set: what they
 * say is read in the task, as the user. */
#include <slurm/slurm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/install.h"
#include "common/log.h"
#include "common/process.h"
#include "sampler/collector/counters/uncore_launch.h"
#include "spank-plugin/contexts.h"
#include "spank-plugin/helper.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/layout.h"
#include "spank-plugin/membership.h"
#include "spank-plugin/slurm_job.h"

#define SHIP_WAIT_MS 15000

/* One slurmstepd serves one step, and its tasks inherit this. */
static struct {
    bool batch;
    bool candidate; /* it may be profiled, and all below is set */
    bool requested;
    const char *policy_path;
    struct policy *policy;
    struct scratch_job scratch;
    gid_t gid;
    struct error obstacle;
    struct slurm_job job; /* of a batch step */
    struct error job_error;
    int uncore;
    uint32_t tasks_ended;
    bool shipped;
} state = {.uncore = -1};

static const char *get_variable(void *spank, const char *name)
{
    char **entry = NULL;
    size_t length = strlen(name);
    for (spank_get_item(spank, S_JOB_ENV, &entry); entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] != '\0' ? *entry + length + 1 : NULL;
    }
    return NULL;
}

static void set_variable(void *spank, const char *name, const char *value)
{
    if (value != NULL)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

static void identify_job(spank_t spank, const struct policy *policy, struct scratch_job *job,
                         gid_t *gid)
{
    uint32_t id = 0;
    uid_t uid = (uid_t)-1;
    spank_get_item(spank, S_JOB_ID, &id);
    spank_get_item(spank, S_JOB_UID, &uid);
    spank_get_item(spank, S_JOB_GID, gid);
    scratch_job_init(job, scratch_root(policy), id, uid);
}

/* `job` may be NULL. */
static void call_helper(const char *action, const char *policy_path, const struct scratch_job *job,
                        gid_t gid, int wait_ms)
{
    char helper[PATH_MAX], numbers[3][16];
    const char *argv[7] = {helper, action, policy_path != NULL ? policy_path : ""};
    for (size_t i = 0; job != NULL && i < 3; i++) {
        snprintf(numbers[i], sizeof numbers[i], "%u", (unsigned[]){job->id, job->uid, gid}[i]);
        argv[3 + i] = numbers[i];
    }
    if (install_find(INSTALL_SLURM_HELPER, helper) == 0)
        process_detach_program(argv, wait_ms, NULL, 0);
}

static void open_uncore(spank_t spank)
{
    char *cores = NULL;
    struct error error;
    if (spank_get_item(spank, S_JOB_ALLOC_CORES, &cores) != ESPANK_SUCCESS || cores == NULL ||
        !layout_fills_node(cores))
        return;
    state.uncore = uncore_launch(state.scratch.uid, state.gid, &error);
    if (state.uncore < 0)
        slurm_verbose("mpiprof: %s", error.text);
}

static bool awaits_deposit(spank_t spank)
{
    return get_variable(spank, ENV_DECIDED) == NULL && get_variable(spank, ENV_TICKET) != NULL;
}

void step_prepare(spank_t spank, const char *policy_path)
{
    uint32_t step_id = SLURM_EXTERN_CONT;
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    state.batch = step_id == SLURM_BATCH_SCRIPT;
    bool decided = !state.batch && get_variable(spank, ENV_VERDICT) != NULL;
    if (step_id == SLURM_EXTERN_CONT || !(decided || state.batch || awaits_deposit(spank)))
        return;
    state.policy_path = policy_path;
    state.policy = policy_load(policy_path, &state.obstacle);
    state.requested = get_variable(spank, ENV_REQUEST) != NULL;
    identify_job(spank, state.policy, &state.scratch, &state.gid);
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
    if (scratch_job_make(&state.scratch, state.gid, &state.obstacle) == 0 &&
        state.policy->base.uncore)
        open_uncore(spank);
}

static int give_loaded_job(uint64_t id, struct slurm_job *job, struct error *error)
{
    (void)id;
    *job = state.job;
    return job->record.id != 0 ? 0 : error_set(error, "%s", state.job_error.text);
}

static void decide_batch_job(const struct environment *environment, struct verdict *verdict)
{
    const struct step step = {
        .job_id = state.scratch.id,
        .uid = state.scratch.uid,
        .gid = state.gid,
        .request = environment->get(environment->data, ENV_REQUEST),
        .obstacle = state.obstacle.text[0] != '\0' ? state.obstacle.text : NULL,
        .load_job = give_loaded_job,
    };
    verdict_decide(state.policy, &step, verdict);
    if (verdict->notice.text[0] != '\0')
        log_info("%s", verdict->notice.text);
    injection_publish(environment, verdict);
}

/* What came from the user's side is held to the site's limits again. */
static int receive_verdict(spank_t spank, struct verdict *verdict, struct error *error)
{
    char deposit[VERDICT_TEXT_SIZE];
    const char *text = get_variable(spank, ENV_VERDICT);
    if (text == NULL) {
        if (verdict_collect(state.policy, get_variable(spank, ENV_TICKET), deposit, error) < 0)
            return -1;
        if (deposit[0] == '\0')
            return 0;
        text = deposit;
    }
    if (state.obstacle.text[0] != '\0')
        return error_set(error, "%s", state.obstacle.text);
    if (verdict_parse(text, verdict, error) < 0)
        return -1;
    const struct job_facts job = {
        .id = state.scratch.id, .uid = state.scratch.uid, .gid = state.gid};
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
    return (task == 0 && get_variable(spank, ENV_TICKET) != NULL) ||
           (argc > 1 && layout_is_first_of_program(argv[1], task));
}

static int inject(spank_t spank, const struct environment *environment, const char *node,
                  struct error *error)
{
    static struct verdict verdict;
    char sampler[PATH_MAX], scratch[PATH_MAX];
    /* Checked here, in the task, because a container may hide the installation. */
    if (state.obstacle.text[0] == '\0')
        injection_find_sampler(sampler, &state.obstacle);
    if (state.batch)
        decide_batch_job(environment, &verdict);
    else if (receive_verdict(spank, &verdict, error) < 0)
        return -1;
    if (verdict.plan.mode == PLAN_OFF)
        return 0;
    if (membership_join(&state.scratch, node, verdict.results, scratch, error) < 0 ||
        injection_apply(environment, &verdict, sampler, scratch, error) < 0)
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

void step_inject(spank_t spank)
{
    const struct environment environment = {get_variable, set_variable, spank};
    bool unwanted = injection_is_unwanted(&environment);
    injection_withdraw(&environment);
    if (state.batch) {
        /* These are of the job from which this one was submitted. */
        set_variable(spank, ENV_VERDICT, NULL);
        set_variable(spank, ENV_DECIDED, NULL);
    }
    if (unwanted || !state.candidate)
        return;
    char node[256] = "";
    spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node);
    struct error error;
    int local_task = 0;
    spank_get_item(spank, S_TASK_ID, &local_task);
    if (inject(spank, &environment, node, &error) < 0 && local_task == 0)
        log_info("not profiling on %s: %s", node, error.text);
}

static void ship(void)
{
    if (state.candidate && !state.shipped && scratch_job_exists(&state.scratch))
        call_helper(HELPER_SHIP, state.policy_path, &state.scratch, state.gid, SHIP_WAIT_MS);
    state.shipped = true;
}

/* srun returns when it hears of the last task. A user who asked may read the report at once, so
 * the data goes first. Other jobs do not wait for it. */
void step_task_ended(spank_t spank)
{
    uint32_t tasks = 0;
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
    if (++state.tasks_ended == tasks && state.requested)
        ship();
}

void step_end(void)
{
    ship();
    if (state.uncore >= 0)
        close(state.uncore);
}

void node_job_ended(spank_t spank, const char *policy_path)
{
    struct policy *policy = policy_load(policy_path, NULL);
    struct scratch_job job;
    gid_t gid = PROCESS_USUAL_GROUP;
    identify_job(spank, policy, &job, &gid);
    policy_destroy(policy);
    if (!scratch_job_exists(&job))
        return;
    scratch_job_mark_ended(&job);
    call_helper(HELPER_LEAVE, policy_path, &job, gid, 0);
}

void node_started(const char *policy_path)
{
    call_helper(HELPER_RESCUE, policy_path, NULL, 0, 0);
}
