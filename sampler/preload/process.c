#include "sampler/preload/process.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/log.h"
#include "policies/rank_choice.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/binding.h"
#include "sampler/preload/collector_start.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/launcher.h"
#include "sampler/preload/modules.h"
#include "sampler/preload/other_libc.h"
#include "sampler/preload/references.h"

/* The pid of the process that registered, so that its children know that they are not ranks. */
#define ENV_RANK_PID "MPIPROF_RANK_PID"

#define SMALLEST_FILE_BYTES (256U << 10)
#define LARGEST_FILE_BYTES (32U << 20)

struct process process;

static bool registration_tried;

static void stop_in_child(void)
{
    if (!process.recording)
        return;
    process.recording = false;
    entry_divert();
    arena_abandon();
}

/* A quarter of the node's scratch is left to the collector. */
static size_t file_limit(const struct launch *launch)
{
    uint64_t share = process.plan.max_scratch_per_node / 4 * 3 / launch->ranks_on_node;
    if (process.plan.max_scratch_per_node == 0 || share > LARGEST_FILE_BYTES)
        return LARGEST_FILE_BYTES;
    return share < SMALLEST_FILE_BYTES ? SMALLEST_FILE_BYTES : share;
}

void process_set_rank(int32_t rank, int32_t size)
{
    bool known = rank >= 0 && rank < size;
    bool chosen = rank_choice_includes(&process.plan, known ? rank : 0, known ? size : 1);
    bool on_top = !chosen && known && launcher_starts_executable_at(rank);
    arena->rank = rank;
    arena->size = size;
    STORE(arena->flags, (arena->flags & ~(RANK_SAMPLED | RANK_ON_TOP)) |
                            (chosen || on_top ? RANK_SAMPLED : 0) | (on_top ? RANK_ON_TOP : 0));
}

static int fill_file(const struct launch *launch, const char *plan_text, const char *executable,
                     struct error *error)
{
    arena->clock = process.clock = clock_choose();
    arena->started = clock_anchor_take(process.clock);
    arena->pid = getpid();
    arena->launcher_rank = launch->rank;
    arena->launcher_size = launch->size;
    arena->step_id = launch->step_id;
    arena->world_key = launch->world_key;
    arena->flags = binding_finds_mpi() ? RANK_LINKS_MPI : 0;
    memcpy(arena->executable, executable, sizeof arena->executable);
    process_set_rank(launch->rank, launch->size);

    size_t plan_size = strlen(plan_text) + 1;
    struct plan_row *row = row_create(sizeof *row + plan_size);
    if (row != NULL) {
        memcpy(row->text, plan_text, plan_size);
        row_publish(row, ROW_PLAN);
    }
    return arena_publish(error);
}

/* Returns 0 also where the plan wants nothing recorded. */
static int start_recording(const struct launch *launch, const char *plan_text, struct error *error)
{
    if (plan_parse(plan_text, &process.plan, error) != 0)
        return -1;
    char executable[sizeof arena->executable] = "";
    (void)!readlink("/proc/self/exe", executable, sizeof executable - 1);
    if (process.plan.mode == PLAN_OFF || !plan_covers(&process.plan, executable))
        return 0;
    /* It would report on the start of the collector, and the times would be its own. */
    const char *preload = getenv("LD_PRELOAD");
    if (preload != NULL && strstr(preload, "/vgpreload_") != NULL)
        return process.plan.requested ? error_set(error, "it runs under valgrind") : 0;

    const char *scratch = secure_getenv(ENV_SCRATCH);
    char host[HOST_NAME_MAX + 1] = "", node_folder[PATH_MAX];
    gethostname(host, sizeof host - 1);
    if (scratch == NULL || scratch[0] != '/' ||
        snprintf(node_folder, sizeof node_folder, "%s/%s", scratch, host) >= PATH_MAX)
        return error_set(error, ENV_SCRATCH " does not name a folder");
    if (arena_create(node_folder, file_limit(launch), error) != 0 ||
        fill_file(launch, plan_text, executable, error) != 0)
        return -1;
    call_in_forked_children(stop_in_child);
    process.recording = true;
    collector_start(node_folder, launch->step_id);
    return 0;
}

static void register_process(bool is_last_chance)
{
    const char *plan_text = secure_getenv(ENV_PLAN);
    if (plan_text == NULL)
        return;
    struct launch launch = launcher_read();
    struct error error;
    /* One line a job, not one a rank: the report names the ranks that are missing. */
    if (start_recording(&launch, plan_text, &error) != 0 && is_last_chance && launch.rank <= 0)
        log_error("this run is not profiled: %s", error.text);
}

bool process_register(void)
{
    /* Several threads may each start a session. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!process.recording && !registration_tried)
        register_process(true);
    registration_tried = true;
    pthread_mutex_unlock(&lock);
    return process.recording;
}

uint64_t process_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000U + (uint64_t)used.tv_nsec;
}

static bool started_by_mpiprof_run(void)
{
    char link[64], parent[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", getppid());
    return readlink(link, parent, sizeof parent - 1) > 0 &&
           strcmp(basename(parent), "mpiprof") == 0;
}

/* Whether to register before MPI_Init, so that CPU samples cover the process from its start. */
static bool looks_like_a_rank(const char *plan_text)
{
    const char *owner = getenv(ENV_RANK_PID);
    if ((owner != NULL && strtol(owner, NULL, 10) != getpid()) ||
        launcher_is_helper(program_invocation_short_name))
        return false;
    bool has_rank = launcher_gave_rank();
    if (!has_rank && !started_by_mpiprof_run())
        return false;
    return binding_finds_mpi() ||
           (plan_parse(plan_text, &process.plan, NULL) == 0 && process.plan.requested);
}

__attribute__((constructor)) static void process_start(void)
{
    int saved_errno = errno;
    references_mend();
    const char *plan_text = secure_getenv(ENV_PLAN);
    if (plan_text != NULL && !process.recording && !registration_tried &&
        looks_like_a_rank(plan_text)) {
        register_process(false);
        char pid[16];
        snprintf(pid, sizeof pid, "%d", getpid());
        if (process.recording)
            setenv(ENV_RANK_PID, pid, 1);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void process_end(void)
{
    /* The pid, because a child of a raw clone() ran no fork handler. */
    if (!process.recording || arena->pid != getpid())
        return;
    if (arena->state == RANK_STARTED && binding_finds_mpi())
        arena_flag(RANK_LINKS_MPI);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    arena->peak_memory_bytes = (uint64_t)usage.ru_maxrss * 1024;
    arena->cpu_ns = process_cpu_ns();
    STORE(arena->exited, ticks_now());
}
