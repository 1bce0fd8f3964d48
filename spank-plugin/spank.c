/* The SPANK entry points: see core.h. Slurm's functions come from the program that loads this. */
#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <stdlib.h>

#include "common/install.h"
#include "spank-plugin/core.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/variables.h"

/* NULL until the core is needed. */
static const struct client_hooks *client;
static const struct step_hooks *step;

static const char *policy_path;
static const char *inherited_request; /* of the job around this command */
static struct memo earlier;

/* What srun's command line shows. */
static struct {
    bool has_components;
    bool has_programs; /* --multi-prog */
    bool names_job;    /* --jobid */
} line;

/* An srun that makes its own job puts slurmctld's answer into these variables. If it started with
 * none of them, they are Slurm's record and not the user's words. */
static const char job_variables[][24] = {"SLURM_JOB_ID",        "SLURM_JOBID",
                                         "SLURM_JOB_PARTITION", "SLURM_JOB_ACCOUNT",
                                         "SLURM_JOB_QOS",       "SLURM_JOB_NUM_NODES"};
static bool trusts_job_variables;

static const void *load(const char *name)
{
    static bool has_failed;
    char path[PATH_MAX];
    install_find(INSTALL_PLUGIN_CORE, path);
    void *core = dlopen(path, RTLD_LAZY);
    const void *hooks = core != NULL ? dlsym(core, name) : NULL;
    if (hooks == NULL && !has_failed)
        slurm_info("mpiprof: not profiling: %s", dlerror());
    has_failed = hooks == NULL;
    return hooks;
}

static bool load_client(void)
{
    if (client == NULL)
        client = load("mpiprof_client");
    return client != NULL;
}

static void take_arguments(int argc, char **argv)
{
    static const char key[] = "policy=";
    for (int i = 0; i < argc; i++) {
        if (strncmp(argv[i], key, strlen(key)) == 0)
            policy_path = argv[i] + strlen(key);
    }
}

/* SPANK shows none of srun's own options, but glibc gives the command line to constructors. */
__attribute__((constructor)) static void read_line(int argc, char **argv)
{
    for (int i = 1; i < argc && argv[i] != NULL; i++) {
        line.has_components |= strcmp(argv[i], ":") == 0;
        line.has_programs |= strncmp(argv[i], "--mu", strlen("--mu")) == 0;
        line.names_job |= strncmp(argv[i], "--jobi", strlen("--jobi")) == 0;
    }
}

/* Nodes get the SPEC from the environment: Slurm drops a batch job's options under --export. */
static int take_option(int value, const char *spec, int remote)
{
    (void)value;
    if (remote)
        return 0;
    spec = spec_of_option(spec);
    setenv(ENV_REQUEST, spec, 1);
    /* The site may have dropped a profile while the job waited. Its steps must still run. */
    if (inherited_request != NULL && strcmp(inherited_request, spec) == 0)
        return 0;
    return load_client() ? client->check_spec(policy_path, spec) : 0;
}

static struct spank_option option = {
    .name = "mpiprof",
    .arginfo = "SPEC",
    .usage = "Profile the job's MPI programs. SPEC is a comma list: adaptive (the default), full, "
             "ratio=P, ranks=LIST or off; then seed=S, trace, backtrace, echo, hz=F, counters=SET, "
             "mail, nomail, dir=PATH.",
    .has_arg = 2,
    .cb = take_option,
};

static void prepare_srun(void)
{
    memo_take(&earlier);
    line.has_components |= getenv("SLURM_HET_SIZE") != NULL;
    trusts_job_variables = !line.has_components && !line.names_job;
    for (size_t i = 0; trusts_job_variables && i < sizeof job_variables / sizeof *job_variables;
         i++)
        trusts_job_variables = getenv(job_variables[i]) == NULL;
    if (line.has_components && load_client())
        client->prepare_components();
}

/* Returns `kind`, or NULL if slurmctld has not told it. */
static const struct job_kind *find_kind(struct job_kind *kind)
{
    if (!trusts_job_variables || (kind->partition = getenv("SLURM_JOB_PARTITION")) == NULL)
        return NULL;
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    kind->account = getenv("SLURM_JOB_ACCOUNT");
    kind->qos = getenv("SLURM_JOB_QOS");
    kind->nodes = nodes != NULL ? (uint32_t)strtoul(nodes, NULL, 10) : 0;
    return kind;
}

static bool follow_precedent(spank_t spank, uint32_t id, const struct job_kind *kind)
{
    int argc = 0;
    char **argv;
    spank_get_item(spank, S_JOB_ARGV, &argc, &argv);
    const struct unasked_job job = {id, kind, argc > 0 && !line.has_programs ? argv[0] : NULL,
                                    time(NULL)};
    const enum precedent_basis basis = precedent_find(PRECEDENT_FOLDER, policy_path, &job);
    if (basis == PRECEDENT_NONE)
        return false;
    injection_leave_alone(&own_environment, id, basis < PRECEDENT_EXECUTABLE);
    return true;
}

/* Passes on the verdict of an earlier step or job, if one holds and the core would add nothing. */
static bool repeat_verdict(spank_t spank, const struct job_kind *kind)
{
    uint32_t id = 0;
    spank_get_item(spank, S_JOB_ID, &id);
    const char *request = getenv(ENV_REQUEST);
    const enum memo_fit fit = memo_fit(&earlier, id, request);
    if (fit == MEMO_HOLDS) {
        if (earlier.verdict != NULL &&
            (line.has_components || injection_is_unwanted(&own_environment)))
            return false;
        injection_publish(&own_environment, &earlier);
        return true;
    }
    const bool may_have_one =
        kind != NULL || (fit == MEMO_OF_OTHER_EXECUTABLE && !line.has_components);
    return request == NULL && may_have_one && follow_precedent(spank, id, kind);
}

/* Whether the step may be profiled, or has inherited a preload that must be taken out. */
static bool step_needs_core(spank_t spank)
{
    uint32_t id = SLURM_EXTERN_CONT;
    spank_get_item(spank, S_JOB_STEPID, &id);
    return id != SLURM_EXTERN_CONT &&
           (id == SLURM_BATCH_SCRIPT || step_variable(spank, ENV_VERDICT) != NULL ||
            step_variable(spank, ENV_TICKET) != NULL || step_variable(spank, ENV_INJECTED) != NULL);
}

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wunused-parameter"

SPANK_PLUGIN(mpiprof, 1)

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    const spank_context_t context = spank_context();
    take_arguments(argc, argv);
    if (context == S_CTX_SLURMD) {
        const struct node_hooks *node = load("mpiprof_node");
        if (node != NULL)
            node->started(policy_path);
        return ESPANK_SUCCESS;
    }
    if (getenv("SLURM_JOB_ID") != NULL)
        inherited_request = getenv(ENV_REQUEST);
    if (context == S_CTX_ALLOCATOR && strcmp(program_invocation_short_name, "salloc") == 0)
        memo_offer();
    spank_option_register(spank, &option);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    const spank_context_t context = spank_context();
    /* Before Slurm copies the environment, where our LD_PRELOAD would replace one in --export. The
     * nodes put it back if they profile the step, and else need not load the core. */
    if (context == S_CTX_LOCAL || context == S_CTX_ALLOCATOR)
        injection_withdraw(&own_environment);
    if (context == S_CTX_LOCAL)
        prepare_srun();
    /* A task is forked from a process with threads, and so cannot safely load anything. */
    if (context == S_CTX_REMOTE && step_needs_core(spank) && (step = load("mpiprof_step")) != NULL)
        step->prepare(spank, policy_path);
    return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t spank, int argc, char **argv)
{
    const struct job_kind *kind = find_kind(&(struct job_kind){0});
    if (!repeat_verdict(spank, kind) && load_client())
        client->decide(spank, policy_path, &earlier, kind);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
{
    if (step != NULL)
        step->enter();
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    if (step != NULL)
        step->inject(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
    if (step != NULL)
        step->task_ended(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
    if (client != NULL)
        client->end();
    if (step != NULL)
        step->end();
    return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
    const struct node_hooks *node = load("mpiprof_node");
    take_arguments(argc, argv);
    if (node != NULL)
        node->job_ended(spank, policy_path);
    return ESPANK_SUCCESS;
}
