#include "sampler/run/run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "aggregator/store/store.h"
#include "common/install.h"
#include "common/log.h"
#include "policies/preload.h"
#include "sampler/collector/leftovers.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/pack.h"
#include "sampler/collector/presence.h"
#include "sampler/preload/launcher.h"
#include "sampler/run/child.h"
#include "sampler/run/claim.h"

#define SHARED_MEMORY "/dev/shm"
/* For ranks that outlive their launcher or rank 0, and for other nodes to ship. */
#define STRAGGLER_US (15 * G_USEC_PER_SEC)
#define STRAGGLER_POLL_US 10000
#define CLAIM_SECONDS 15
#define FINISH_SECONDS 600

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

struct run {
    const struct run_request *request;
    uint64_t launch;  /* the same for all ranks under one launcher */
    bool is_one_rank; /* of several, each with a process like this one */
    bool leads;       /* speaks to the user, and writes the report */
    char *results, *scratch;
    struct job_record record;
    int status;
};

static void identify_launch(struct run *run)
{
    struct launch launch = launcher_read();
    run->is_one_rank = launcher_gave_rank() && launch.rank >= 0 && launch.size != 1;
    run->leads = !run->is_one_rank || launch.rank == 0;
    run->launch =
        run->is_one_rank ? launch.world_key : (uint64_t)g_random_int() << 32 | g_random_int();
}

static char *choose_results(const struct run *run)
{
    const struct run_request *request = run->request;
    g_autofree char *fresh = g_strdup_printf("mpiprof-%08" PRIx32, (uint32_t)run->launch);
    const char *folder = request->folder != NULL         ? request->folder
                         : request->spec->dir[0] != '\0' ? request->spec->dir
                                                         : fresh;
    g_autofree char *here = g_get_current_dir();
    return g_build_filename(g_path_is_absolute(folder) ? "" : here, folder, NULL);
}

/* A site's scratch is usually root's, who makes a folder in it for each of Slurm's jobs. */
static char *choose_scratch(const struct policy *policy, uint64_t launch)
{
    const char *root = policy->scratch;
    if (root == NULL || access(root, W_OK | X_OK) != 0)
        root = SHARED_MEMORY;
    return g_strdup_printf("%s/" RUN_SCRATCH_PREFIX "%u.%016" PRIx64, root, geteuid(), launch);
}

char *run_scratch_of(const char *results, const struct policy *policy)
{
    return choose_scratch(policy, claim_holder(results));
}

/* Returns what pack_node_folder() does. */
static int pack_scratch(const char *scratch, const char *results)
{
    g_autofree char *folder = node_folder_here(scratch);
    struct error error;
    int running = pack_node_folder(folder, results, &error);
    if (running < 0)
        log_warning("%s. The measurements stay in %s", error.text, folder);
    return running;
}

void run_pack_leftovers(const char *results)
{
    struct job_record record;
    if (claim_holder(results) == 0 || !store_is_own(results) ||
        job_record_read(results, &record, NULL) != 0)
        return;
    struct policy *policy = policy_load(record.policy[0] != '\0' ? record.policy : NULL, NULL);
    if (policy == NULL)
        return;
    g_autofree char *scratch = run_scratch_of(results, policy);
    policy_destroy(policy);
    pack_scratch(scratch, results);
}

static void describe_job(struct run *run)
{
    const struct run_request *request = run->request;
    struct job_record *record = &run->record;
    g_autofree char *name = g_path_get_basename(request->argv[0]);
    char spec[SPEC_MAX_LENGTH];
    spec_describe(&request->spec->plan, spec);
    record->submitted = record->started = (uint64_t)time(NULL);
    record->requested = 1;
    record->mail = request->spec->mail;
    JOB_RECORD_SET(record->name, launcher_is_helper(name) ? "" : name);
    JOB_RECORD_SET(record->user, g_get_user_name());
    JOB_RECORD_SET(record->spec, spec);
    JOB_RECORD_SET(record->mail_address, request->spec->mail_address);
    JOB_RECORD_SET(record->policy, request->policy->path);
}

/* Over ssh, Open MPI passes on only the variables that it is told to. Its list for that makes it
 * refuse the user's own -x, so version 4 gets them through its daemons' command, which a shell
 * reads unquoted, and version 5 through PMIx. Settings of the user's stay. */
static char **forward_to_other_nodes(char **environment)
{
    static const char *const names[] = {"LD_PRELOAD", ENV_PLAN, ENV_SCRATCH, ENV_RESULTS,
                                        ENV_PRESENCE};
    g_autoptr(GString) agent = g_string_new("env");
    bool is_plain = true;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *value = g_environ_getenv(environment, names[i]);
        is_plain &= value[strspn(value, PLAIN_CHARACTERS)] == '\0';
        g_string_append_printf(agent, " %s=%s", names[i], value);
    }
    g_string_append(agent, " orted");
    if (is_plain)
        environment =
            g_environ_setenv(environment, "OMPI_MCA_orte_launch_agent", agent->str, FALSE);
    return g_environ_setenv(environment, "PMIX_MCA_pmdl_ompi_include_envars",
                            "OMPI_*,OPAL_*,MPIPROF_*,LD_PRELOAD", FALSE);
}

static char **make_environment(const struct run *run, struct error *error)
{
    char sampler[PATH_MAX], plan[PLAN_TEXT_MAX];
    if (install_find(INSTALL_SAMPLER, sampler) != 0) {
        error_set(error, "cannot find %s: %m", sampler);
        return NULL;
    }
    char *preload = preload_prepend(sampler, getenv("LD_PRELOAD"), error);
    if (preload == NULL)
        return NULL;
    plan_format(&run->request->spec->plan, plan, sizeof plan);
    char **environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preload, TRUE);
    free(preload);
    g_autofree char *options = preload_add_asan_option(getenv(ENV_ASAN_OPTIONS));
    environment = g_environ_setenv(environment, ENV_ASAN_OPTIONS, options, TRUE);
    environment = g_environ_setenv(environment, ENV_PLAN, plan, TRUE);
    environment = g_environ_setenv(environment, ENV_SCRATCH, run->scratch, TRUE);
    environment = g_environ_setenv(environment, ENV_RESULTS, run->results, TRUE);
    environment =
        g_environ_setenv(environment, ENV_PRESENCE, run->leads ? g_get_host_name() : "", TRUE);
    /* In an allocation the launchers use srun, which passes on everything. */
    bool may_use_ssh = !run->is_one_rank && getenv("SLURM_JOB_ID") == NULL;
    return may_use_ssh ? forward_to_other_nodes(environment) : environment;
}

static int pack_here(const struct run *run, int64_t deadline_us)
{
    g_autofree char *folder = node_folder_here(run->scratch);
    while (node_folder_has_live_rank(folder)) {
        if (!run->leads)
            return 1; /* the last rank of the node packs for all */
        if (g_get_monotonic_time() > deadline_us)
            break;
        g_usleep(STRAGGLER_POLL_US);
    }
    return pack_scratch(run->scratch, run->results);
}

static void await_other_nodes(const struct run *run, int64_t deadline_us)
{
    for (;; g_usleep(STRAGGLER_POLL_US)) {
        g_autofree char *node = presence_find_other(run->results);
        if (node == NULL) {
            presence_clear(run->results);
            return;
        }
        if (g_get_monotonic_time() > deadline_us) {
            log_warning("node %s has not delivered yet; its measurements are in %s there", node,
                        run->scratch);
            return;
        }
    }
}

static int record_end(struct run *run, struct error *error)
{
    int status = run->status;
    /* A damaged record is replaced by the one that this process still holds. */
    if (job_record_read(run->results, &run->record, error) != 0 && errno != EBADMSG)
        return -1;
    if (run->record.exit_code != 0)
        return 0; /* another rank's failure stands */
    run->record.ended = (uint64_t)time(NULL);
    run->record.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    JOB_RECORD_SET(run->record.state, status == 0 ? "COMPLETED" : "FAILED");
    return job_record_write(run->results, &run->record, error);
}

static void write_report(struct run *run)
{
    struct error error;
    if (record_end(run, &error) != 0 ||
        store_finish(run->results, run->request->policy, STORE_ON_NODE, &error) != 0)
        log_warning("%s", error.text);
    g_autofree char *quoted = g_shell_quote(run->results);
    if (path_exists(run->results, RESULTS_REPORT))
        log_info("to read the report: mpiprof report %s", quoted);
}

/* If the folder around it has gone too, that may be a file system which will come back. */
static void restore_results(const struct run *run)
{
    g_autofree char *parent = g_path_get_dirname(run->results);
    if (!path_exists(run->results, JOB_RECORD_NAME) && g_file_test(parent, G_FILE_TEST_IS_DIR) &&
        claim_results(run->results, run->launch, &run->record, CLAIM_RESTORING, NULL) ==
            CLAIM_TAKEN)
        log_warning("%s was removed during the job: it now holds only what was still in scratch",
                    run->results);
}

static void finish(void *data)
{
    struct run *run = data;
    restore_results(run);
    /* The launcher ends the other ranks only once this process has gone: leave it to the
     * collectors, and the report to whoever asks for it. */
    if (run->is_one_rank && run->status != 0) {
        record_end(run, NULL);
        run->leads = false;
    }
    int64_t deadline_us = g_get_monotonic_time() + STRAGGLER_US;
    int running = pack_here(run, deadline_us);
    if (!run->leads)
        return;
    if (running > 0)
        log_warning("%d ranks still run: a later `mpiprof report` will have them", running);
    await_other_nodes(run, deadline_us);
    write_report(run);
}

struct claim_attempt {
    const struct run *run;
    enum claim claim;
    struct error error;
};
G_STATIC_ASSERT(sizeof(struct claim_attempt) <= PIPE_BUF);

static void attempt_claim(void *data)
{
    struct claim_attempt *attempt = data;
    const struct run *run = attempt->run;
    enum claim_mode mode = run->request->force ? CLAIM_REPLACING : CLAIM_REFUSING;
    attempt->claim = claim_results(run->results, run->launch, &run->record, mode, &attempt->error);
}

static void attempt_scratch(void *root)
{
    (void)!access(*(const char **)root, W_OK | X_OK);
}

static int check_scratch_answers(const char *root, struct error *error)
{
    if (root == NULL || child_attempt(attempt_scratch, &root, sizeof root, CLAIM_SECONDS) == 0)
        return 0;
    return error_set(error, "%s gave no answer within %d s", root, CLAIM_SECONDS);
}

static _Noreturn void run_unprofiled(const struct run *run, const struct error *why)
{
    if (run->leads)
        log_warning("running without profiling: %s", why->text);
    child_end_like(child_run(run->request->argv, environ));
}

/* A stalled file system must not hold up the job. */
static enum claim claim_in_time(const struct run *run, struct error *error)
{
    struct claim_attempt attempt = {.run = run, .claim = CLAIM_UNWRITABLE};
    if (child_attempt(attempt_claim, &attempt, sizeof attempt, CLAIM_SECONDS) != 0)
        error_set(&attempt.error, "%s gave no answer within %d s", run->results, CLAIM_SECONDS);
    *error = attempt.error;
    return attempt.claim;
}

int run_profiled(const struct run_request *request)
{
    g_autofree char *program = g_find_program_in_path(request->argv[0]);
    if (request->spec->plan.mode == PLAN_OFF || program == NULL)
        return child_exec(request->argv, environ);

    struct run run = {.request = request};
    identify_launch(&run);
    describe_job(&run);
    g_autofree char *results = run.results = choose_results(&run);
    struct error error;
    if (check_scratch_answers(request->policy->scratch, &error) != 0)
        run_unprofiled(&run, &error);
    g_autofree char *scratch = run.scratch = choose_scratch(request->policy, run.launch);
    g_auto(GStrv) environment = make_environment(&run, &error);
    enum claim claim = environment == NULL ? CLAIM_UNWRITABLE : claim_in_time(&run, &error);
    if (claim == CLAIM_OCCUPIED) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    if (claim == CLAIM_UNWRITABLE)
        run_unprofiled(&run, &error);
    run.status = child_run(request->argv, environment);
    if (child_finish(finish, &run, FINISH_SECONDS) != 0 && run.leads)
        log_warning("the report was not finished; the measurements are in %s or %s", results,
                    scratch);
    child_end_like(run.status);
}
