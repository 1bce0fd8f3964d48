/* mpiprof-collector: the process that watches the ranks of one node and ships their data. */
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/log.h"
#include "sampler/collector/glance.h"
#include "sampler/collector/leftovers.h"
#include "sampler/collector/pack.h"
#include "sampler/collector/presence.h"
#include "sampler/collector/watch.h"

#define EXIT_USAGE 2

/* The signal settings are the rank's, or those of whoever packs. */
static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
}

static void read_plan(struct plan *plan)
{
    const char *text = getenv(ENV_PLAN);
    if (text == NULL || plan_parse(text, plan, NULL) != 0)
        plan_init(plan);
    log_set_level(plan->log_level);
    if (plan->log_path[0] != '\0')
        log_open(plan->log_path);
}

static int pack(const char *folder, const char *results)
{
    struct error error;
    int running = pack_node_folder(folder, results, &error);
    if (running >= 0)
        return running == 0 ? EXIT_SUCCESS : PACK_EXIT_RANKS_LEFT;
    log_error("%s. The measurements stay in %s", error.text, folder);
    return EXIT_FAILURE;
}

static int watch(const char *folder, const struct plan *plan)
{
    /* Slurm may send a job's warning or checkpoint signal to all of its processes. */
    const int meant_for_ranks[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(meant_for_ranks); i++)
        signal(meant_for_ranks[i], SIG_IGN);
    const char *results = getenv(ENV_RESULTS);
    fcntl(COLLECTOR_LOCK_FD, F_SETFD, FD_CLOEXEC);
    /* The job's working folder may be on a file system that is to be unmounted. */
    if (g_path_is_absolute(folder) && (results == NULL || g_path_is_absolute(results)))
        (void)!chdir("/");
    struct presence *presence = presence_announce(results);
    watch_node_folder(folder, results, plan);
    int code = results != NULL ? pack(folder, results) : EXIT_SUCCESS;
    if (code != EXIT_FAILURE)
        presence_withdraw(presence);
    leftovers_expire(folder);
    return code;
}

int main(int argc, char **argv)
{
    struct plan plan;
    umask(022); /* the folders around decide who may read: the admin group, for one */
    reset_signals();
    read_plan(&plan);
    if (argc == 3 && g_str_equal(argv[1], "watch"))
        return watch(argv[2], &plan);
    if (argc == 4 && g_str_equal(argv[1], "pack"))
        return pack(argv[2], argv[3]);
    if (argc == 3 && g_str_equal(argv[1], "glance")) {
        glance_print(argv[2], stdout);
        return EXIT_SUCCESS;
    }
    fputs("usage: mpiprof-collector watch NODE_FOLDER\n"
          "       mpiprof-collector pack NODE_FOLDER RESULTS\n"
          "       mpiprof-collector glance JOB_SCRATCH_GLOB\n",
          stderr);
    return EXIT_USAGE;
}
