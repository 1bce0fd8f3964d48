#include "sampler/collector/watch.h"

#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"
#include "policies/quantity.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/pack.h"
#include "sampler/collector/roster.h"

#define SURVEY_NS (NS_PER_SECOND / 4)
#define SWEEP_NS (10 * NS_PER_SECOND)
#define SWEEP_WITHOUT_EVENTS_NS (NS_PER_SECOND / 4)
/* The ranks of a step end within moments of each other, and pack best together. */
#define PACK_DELAY_NS NS_PER_SECOND
#define PACK_RETRY_NS (30 * NS_PER_SECOND)
#define STANDBY_US 100000
#define ANY_STEP (-1) /* what own_slurm_step() gives outside a step */

struct watch {
    struct roster roster;
    struct pace pace;
    int events; /* inotify; -1 if the user has none left */
    uint64_t sweep_at;

    uint64_t surveyed_at;
    uint64_t other_cpu_ns; /* since then, for all but the looks */

    pid_t packer; /* 0: none runs */
    uint64_t pack_at;
};

static int open_events(const char *folder)
{
    /* A rank's file is closed for the last time when its mapping goes, however the rank ends. */
    int events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (events >= 0 && inotify_add_watch(events, folder, IN_MOVED_TO | IN_CLOSE_WRITE) >= 0)
        return events;
    log_info("no inotify (%m): the start and end of ranks are noticed late");
    if (events >= 0)
        close(events);
    return -1;
}

static void take_event(struct watch *watch, const struct inotify_event *event, uint64_t now)
{
    if (event->len == 0) {
        watch->sweep_at = now;
    } else if (g_str_has_prefix(event->name, RANK_FILE_PREFIX)) {
        const char *id = event->name + strlen(RANK_FILE_PREFIX);
        if (event->mask & IN_MOVED_TO)
            roster_add(&watch->roster, id, now);
        else
            roster_suspect(&watch->roster, id, now);
    }
}

static void take_events(struct watch *watch, uint64_t now)
{
    _Alignas(struct inotify_event) char buffer[8192];
    ssize_t size = read(watch->events, buffer, sizeof buffer);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (void *)(buffer + at);
        take_event(watch, event, now);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void keep_roster(struct watch *watch, bool has_events, uint64_t now)
{
    if (!has_events && now < watch->sweep_at && now < watch->roster.next_check_at)
        return;
    uint64_t before = pace_cpu_ns();
    if (has_events)
        take_events(watch, now);
    roster_check(&watch->roster, now);
    if (now >= watch->sweep_at) {
        roster_sweep(&watch->roster, now);
        watch->sweep_at = now + (watch->events >= 0 ? SWEEP_NS : SWEEP_WITHOUT_EVENTS_NS);
    }
    watch->other_cpu_ns += pace_cpu_ns() - before;
}

/* In a process of its own, so that a stalled store does not stop the looks. */
static void start_packer(struct watch *watch, uint64_t now)
{
    const struct probe_node *node = &watch->roster.node;
    const char *argv[] = {"mpiprof-collector", "pack", node->folder, node->results, NULL};
    errno = posix_spawn(&watch->packer, "/proc/self/exe", NULL, NULL, (char **)argv, environ);
    watch->roster.unpacked = 0;
    watch->pack_at = 0;
    if (errno != 0) {
        log_warning("cannot start a packer: %m");
        watch->packer = 0;
        watch->pack_at = now + PACK_RETRY_NS;
    }
}

static void keep_packing(struct watch *watch, uint64_t now)
{
    int status = 0;
    if (watch->packer != 0) {
        if (waitpid(watch->packer, &status, WNOHANG) == 0)
            return;
        watch->packer = 0;
        if (!WIFEXITED(status) || WEXITSTATUS(status) == EXIT_FAILURE)
            watch->pack_at = now + PACK_RETRY_NS;
    }
    if (watch->pack_at == 0 && watch->roster.unpacked > 0 && watch->roster.node.results[0] != '\0')
        watch->pack_at = now + PACK_DELAY_NS;
    if (watch->pack_at != 0 && now >= watch->pack_at)
        start_packer(watch, now);
}

static void survey(struct watch *watch, uint64_t now)
{
    roster_survey(&watch->roster, now);
    keep_packing(watch, now);
    pace_review(&watch->pace, watch->other_cpu_ns, now - watch->surveyed_at);
    watch->other_cpu_ns = 0;
    watch->surveyed_at = now;
}

/* Returns whether there are events to read. */
static bool sleep_until_due(const struct watch *watch)
{
    uint64_t due_at =
        MIN(MIN(watch->pace.look_at, watch->sweep_at),
            MIN(watch->roster.next_check_at, probe_list_deadline(watch->roster.probes)));
    uint64_t now = clock_monotonic_ns(), wait_ns = due_at - MIN(now, due_at);
    struct timespec timeout = {(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)};
    struct pollfd events = {.fd = watch->events, .events = POLLIN};
    return ppoll(&events, 1, &timeout, NULL) > 0;
}

static void watch_ranks(struct watch *watch)
{
    watch->surveyed_at = clock_monotonic_ns();
    keep_roster(watch, false, watch->surveyed_at);
    while (watch->roster.ranks->len > 0) {
        bool has_events = sleep_until_due(watch);
        uint64_t now = clock_monotonic_ns();
        /* Before the look, so that a rank that has died is not seen inside its last call. */
        keep_roster(watch, has_events, now);
        if (now >= watch->pace.look_at) {
            struct look look = pace_take_look(&watch->pace, now);
            roster_look(&watch->roster, &look);
            /* Sooner while ranks are new, to learn how they may be looked at. */
            if (now - watch->surveyed_at >= MIN(now - watch->pace.fresh_at, 2 * SURVEY_NS) / 2)
                survey(watch, now);
        }
        watch->other_cpu_ns += probe_list_tick(watch->roster.probes, now);
    }
}

/* Closes `lock` when it is done. */
static void watch_until_empty(const char *folder, const char *results, const struct plan *plan,
                              int lock)
{
    g_autofree char *name = g_path_get_basename(folder);
    struct watch watch = {.events = open_events(folder)};
    pace_start(&watch.pace, plan->collector_cores);
    roster_start(&watch.roster, folder, name, results != NULL ? results : "", &watch.pace);
    watch_ranks(&watch);
    roster_stop(&watch.roster);
    /* Packers wait for the lock, and closing inotify takes the kernel many milliseconds. */
    close(lock);
    if (watch.events >= 0)
        close(watch.events);
}

static struct rank_view *find_live_rank(const char *folder, int64_t step)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, RANK_FILE_PREFIX);
    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *path = node_folder_path(folder, RANK_FILE_PREFIX, ids->pdata[i]);
        struct rank_view *rank = rank_file_has_ended(path) ? NULL : rank_view_open(path, NULL);
        if (rank != NULL && (step == ANY_STEP || rank->header->step_id == step))
            return rank;
        rank_view_close(rank);
    }
    return NULL;
}

/* Returns the lock that allows watching, or -1 once that step has no rank left. */
static int stand_by(const char *folder, int64_t step)
{
    struct rank_view *rank = NULL;
    int lock;
    while ((lock = node_folder_try_watch(folder)) < 0) {
        if (rank == NULL || rank_view_has_ended(rank)) {
            rank_view_close(rank);
            rank = find_live_rank(folder, step);
        }
        if (rank == NULL)
            break;
        g_usleep(STANDBY_US);
    }
    rank_view_close(rank);
    return lock;
}

/* A rank that came while the lock was held has started no collector. */
static bool is_needed_again(const char *folder, int64_t step)
{
    flock(COLLECTOR_LOCK_FD, LOCK_UN);
    struct rank_view *rank = find_live_rank(folder, step);
    bool found = rank != NULL;
    rank_view_close(rank);
    return found && flock(COLLECTOR_LOCK_FD, LOCK_EX | LOCK_NB) == 0;
}

void watch_node_folder(const char *folder, const char *results, const struct plan *plan)
{
    int64_t step = own_slurm_step();
    int lock;
    do {
        lock = stand_by(folder, step);
        if (lock >= 0)
            watch_until_empty(folder, results, plan, lock);
    } while (is_needed_again(folder, lock >= 0 ? ANY_STEP : step));
}
