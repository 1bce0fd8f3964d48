/* The SPANK entry points. Slurm's functions come from the program that loads the plugin. */
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "spank-plugin/contexts.h"
#include "spank-plugin/memo.h"

#pragma GCC visibility push(default)

SPANK_PLUGIN(mpiprof, 1)

static const char *policy_path(int argc, char **argv)
{
    static const char key[] = "policy=";
    for (int i = argc - 1; i >= 0; i--) {
        if (strncmp(argv[i], key, strlen(key)) == 0)
            return argv[i] + strlen(key);
    }
    return NULL;
}

static const char *policy_of_option; /* its callback gets no arguments */

/* Nodes get the SPEC from the environment: Slurm drops a batch job's options under --export. */
static int take_option(int value, const char *spec, int remote)
{
    (void)value;
    return remote ? 0 : client_take_option(policy_of_option, spec);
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

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    spank_context_t context = spank_context();
    policy_of_option = policy_path(argc, argv);
    if (context == S_CTX_SLURMD)
        node_started(policy_path(argc, argv));
    if (context == S_CTX_LOCAL || context == S_CTX_ALLOCATOR)
        client_start();
    if (context == S_CTX_ALLOCATOR && strcmp(program_invocation_short_name, "salloc") == 0)
        memo_offer();
    if (context != S_CTX_SLURMD)
        spank_option_register(spank, &option);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    if (spank_context() == S_CTX_LOCAL)
        client_prepare();
    if (spank_context() == S_CTX_REMOTE)
        step_prepare(spank, policy_path(argc, argv));
    return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t spank, int argc, char **argv)
{
    client_decide(spank, policy_path(argc, argv));
    return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
    node_job_ended(spank, policy_path(argc, argv));
    return ESPANK_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    step_inject(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
    step_task_ended(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
    if (spank_context() == S_CTX_LOCAL)
        client_end();
    if (spank_context() == S_CTX_REMOTE)
        step_end();
    return ESPANK_SUCCESS;
}
