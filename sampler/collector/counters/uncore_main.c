/* mpiprof-uncore UID GID: started as root by the plugin. Opens the uncore counters, becomes that
 * user, and answers with their readings until standard input ends. It reads nothing from users. */
#include <glob.h>
#include <grp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/log.h"
#include "sampler/collector/counters/uncore.h"
#include "sampler/collector/proc.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* One CPU for each object that owns such a PMU. Where the kernel names the CPUs, they are its. */
static void find_owner_cpus(hwloc_topology_t topology, const struct counter_event *event,
                            const char *pmu, hwloc_bitmap_t cpus)
{
    struct proc_text mask;
    if (proc_read(&mask, "%s/cpumask", pmu) &&
        hwloc_bitmap_list_sscanf(cpus, g_strstrip(mask.text)) == 0)
        return;
    hwloc_bitmap_zero(cpus);
    for (hwloc_obj_t owner = NULL;
         (owner = hwloc_get_next_obj_by_type(topology, event->owner, owner)) != NULL;) {
        if (!hwloc_bitmap_iszero(owner->cpuset))
            hwloc_bitmap_set(cpus, hwloc_bitmap_first(owner->cpuset));
    }
}

static bool open_pmu(hwloc_topology_t topology, const struct counter_event *event, const char *pmu,
                     GArray *fds)
{
    struct proc_text type;
    bool opened = proc_read(&type, "%s/type", pmu);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    find_owner_cpus(topology, event, pmu, cpus);
    for (int cpu = -1; opened && (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;) {
        for (unsigned i = 0; opened && i < event->code_count; i++) {
            int fd = perf_open_for_cpu(strtoul(type.text, NULL, 10), event->codes[i], cpu);
            opened = fd >= 0;
            if (opened)
                g_array_append_val(fds, fd);
        }
    }
    hwloc_bitmap_free(cpus);
    return opened;
}

/* All of an event's counters, or none: a sum over some memory channels would be wrong. */
static GArray *open_event(hwloc_topology_t topology, const struct counter_event *event)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *pattern = g_build_filename(PMU_FOLDER, event->pmu, NULL);
    glob_t pmus = {0};
    bool opened = glob(pattern, 0, NULL, &pmus) == 0;
    for (size_t i = 0; opened && i < pmus.gl_pathc; i++)
        opened = open_pmu(topology, event, pmus.gl_pathv[i], fds);
    globfree(&pmus);
    if (opened && fds->len > 0)
        return fds;
    for (unsigned i = 0; i < fds->len; i++)
        close(g_array_index(fds, int, i));
    g_array_unref(fds);
    return NULL;
}

static void answer(int client, const struct event_set *set, GArray *const fds[EVENT_LIMIT])
{
    struct uncore_answer answers[EVENT_LIMIT] = {0};
    size_t count = 0;
    for (unsigned i = 0; i < set->event_count; i++) {
        if (fds[i] == NULL)
            continue;
        g_strlcpy(answers[count].key, set->events[i].key, sizeof answers[count].key);
        for (unsigned k = 0; k < fds[i]->len; k++)
            perf_add_reading(g_array_index(fds[i], int, k), &answers[count].reading);
        count++;
    }
    send(client, answers, count * sizeof *answers, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void serve(int listener, const struct event_set *set, GArray *const fds[EVENT_LIMIT])
{
    struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0}, {listener, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(waits, 2, -1)) > 0 && waits[0].revents == 0) {
        int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            continue;
        struct ucred peer;
        socklen_t size = sizeof peer;
        if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == getuid())
            answer(client, set, fds);
        close(client);
    }
}

/* Fails if a concurrent step of the job has a helper already. */
static int listen_for(uid_t uid)
{
    struct sockaddr_un address;
    socklen_t length = uncore_address(uid, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, 16) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void close_inherited(void)
{
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO)
            g_array_append_val(fds, fd);
    }
    g_clear_pointer(&folder, g_dir_close);
    for (unsigned i = 0; i < fds->len; i++)
        close(g_array_index(fds, int, i));
}

static int run(uid_t uid, gid_t gid, struct error *error)
{
    static GArray *fds[EVENT_LIMIT];
    close_inherited();
    int listener = listen_for(uid);
    if (listener < 0)
        return 0;
    hwloc_topology_t topology = topology_load(NULL, error);
    if (topology == NULL)
        return -1;
    struct processor processor = processor_read(CPUINFO_PATH);
    struct event_set *set = event_set_load(&processor, "", error);
    for (unsigned i = 0; set != NULL && i < set->event_count; i++) {
        if (set->events[i].kind == EVENT_UNCORE)
            fds[i] = open_event(topology, &set->events[i]);
    }
    hwloc_topology_destroy(topology);
    if (set == NULL)
        return -1;
    int result = 0;
    if (setgroups(0, NULL) < 0 || setgid(gid) < 0 || setuid(uid) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        result = error_set(error, "cannot become user %u: %m", uid);
    else
        serve(listener, set, fds);
    event_set_destroy(set);
    return result;
}

int main(int argc, char **argv)
{
    guint64 uid, gid;
    struct error error;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[1], 10, 0, UINT32_MAX - 1, &uid, NULL) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 0, UINT32_MAX - 1, &gid, NULL)) {
        log_error("usage: mpiprof-uncore UID GID (the Slurm plugin starts this program)");
        return EXIT_FAILURE;
    }
    if (run(uid, gid, &error) == 0)
        return EXIT_SUCCESS;
    log_error("no uncore counters: %s", error.text);
    return EXIT_FAILURE;
}
