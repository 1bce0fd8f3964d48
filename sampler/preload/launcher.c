#include "sampler/preload/launcher.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/environment.h"
#include "sampler/preload/hash.h"

static int32_t either(int32_t first, int32_t second)
{
    return first >= 0 ? first : second;
}

/* Hydra names its world in no variable, but each node's proxy has the same control port and
 * process group among its arguments. Returns 0 under any other launcher. */
static uint64_t hydra_world_key(void)
{
    struct ucred proxy;
    socklen_t size = sizeof proxy;
    if (getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0)
        return 0;
    char arguments[4096];
    snprintf(arguments, sizeof arguments, "/proc/%d/cmdline", proxy.pid);
    int fd = open(arguments, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, arguments, sizeof arguments - 1);
    close(fd);
    if (length <= 0)
        return 0;
    arguments[length] = '\0';

    /* Intel's proxies form a tree, so their ports differ, and it exports a name instead. */
    const char *uuid = getenv("I_MPI_HYDRA_UUID");
    uint64_t key = uuid != NULL ? hash_text(0, uuid) : 0;
    const char *previous = "";
    for (const char *at = arguments; at < arguments + length; previous = at, at += strlen(at) + 1) {
        if (strcmp(previous, "--control-port") == 0 || strcmp(previous, "--pgid") == 0)
            key = hash_text(key, at);
    }
    return key;
}

static uint64_t slurm_world_key(void)
{
    const char *name = getenv("PMIX_NAMESPACE");
    if (name == NULL)
        name = getenv("PMI_JOBID");
    uint64_t key = hash_text(hash_text(0, name), getenv("SLURM_JOB_ID"));
    return name != NULL ? key : hash_text(key, getenv("SLURM_STEP_ID"));
}

static int32_t slurm_rank(void)
{
    /* A batch script has a SLURM_PROCID too. */
    return own_slurm_step() >= 0 ? number_in("SLURM_PROCID") : -1;
}

struct launch launcher_read(void)
{
    /* mpirun's daemons are Slurm tasks themselves, so their ranks inherit Slurm's variables:
     * the innermost launcher is asked first. */
    struct launch launch = {.step_id = (uint32_t)own_slurm_step()};
    int32_t on_node;
    if (getenv("OMPI_COMM_WORLD_RANK") != NULL) {
        launch.rank = number_in("OMPI_COMM_WORLD_RANK");
        launch.size = number_in("OMPI_COMM_WORLD_SIZE");
        on_node = number_in("OMPI_COMM_WORLD_LOCAL_SIZE");
        launch.world_key = hash_text(hash_text(0, getenv("PMIX_NAMESPACE")),
                                     getenv("OMPI_MCA_orte_precondition_transports"));
    } else if ((launch.world_key = hydra_world_key()) != 0) {
        launch.rank = number_in("PMI_RANK");
        launch.size = number_in("PMI_SIZE");
        on_node = number_in("MPI_LOCALNRANKS");
    } else {
        launch.rank = either(either(number_in("PMIX_RANK"), number_in("PMI_RANK")), slurm_rank());
        launch.size = either(number_in("PMI_SIZE"), number_in("SLURM_STEP_NUM_TASKS"));
        on_node = number_in("SLURM_STEP_TASKS_PER_NODE");
        launch.world_key = launch.rank >= 0 ? slurm_world_key()
                                            : hash_number((uint64_t)getpid(), clock_monotonic_ns());
    }
    if (launch.rank < 0)
        launch.size = -1;
    launch.ranks_on_node = on_node > 0 ? (uint32_t)on_node : launch.rank < 0 ? 1 : 128;
    return launch;
}

bool launcher_gave_rank(void)
{
    return getenv("PMIX_RANK") != NULL || getenv("PMI_RANK") != NULL ||
           getenv("OMPI_COMM_WORLD_RANK") != NULL || slurm_rank() >= 0;
}

bool launcher_starts_executable_at(int32_t rank)
{
    if (number_in(ENV_FIRST_OF_EXECUTABLE) == rank)
        return true;
    /* Open MPI lists how many ranks each executable has. */
    const char *sizes = getenv("OMPI_APP_CTX_NUM_PROCS");
    long first = 0;
    for (char *end; sizes != NULL && first < rank; sizes = end) {
        first += strtol(sizes, &end, 10);
        if (end == sizes)
            break;
    }
    return rank > 0 && first == rank;
}

bool launcher_is_helper(const char *name)
{
    static const char helpers[] = " sh bash dash zsh ksh csh tcsh env time timeout nice stdbuf"
                                  " taskset numactl hwloc-bind setarch ssh srun mpiprof"
                                  " mpirun mpiexec orterun orted prterun prted prte"
                                  " hydra_pmi_proxy hydra_bstrap_proxy ";
    /* Debian's "mpirun.mpich" and "mpiexec.hydra" end at the dot. */
    char spaced[32];
    size_t length = strncmp(name, "mpi", 3) == 0 ? strcspn(name, ".") : strlen(name);
    return snprintf(spaced, sizeof spaced, " %.*s ", (int)length, name) < (int)sizeof spaced &&
           strstr(helpers, spaced) != NULL;
}
