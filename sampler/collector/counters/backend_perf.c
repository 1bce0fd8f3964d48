/* Counts through perf_event directly. No event is pinned, so those of the job's own tools come
 * first, and the kernel takes our groups in turns. */
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/collector/counters/backend.h"

struct open_event {
    int fd;
    unsigned index;
    bool leads;
};

static int open_attributes(struct perf_event_attr *attributes, pid_t thread, int cpu, int leader)
{
    attributes->size = sizeof *attributes;
    attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return (int)syscall(SYS_perf_event_open, attributes, thread, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_for_thread(const struct counter_event *event, pid_t thread, int leader)
{
    struct perf_event_attr attributes = {
        .type = event->type,
        .config = event->codes[0],
        .disabled = leader < 0,
        .inherit = 1,
        .exclude_kernel = !event->kernel,
        .exclude_hv = 1,
    };
    return open_attributes(&attributes, thread, -1, leader);
}

int perf_open_for_cpu(uint32_t type, uint64_t code, int cpu)
{
    return open_attributes(&(struct perf_event_attr){.type = type, .config = code}, -1, cpu, -1);
}

void perf_add_reading(int fd, struct reading *sum)
{
    uint64_t fields[3];
    if (read(fd, fields, sizeof fields) != sizeof fields)
        return;
    sum->value += (double)fields[0];
    sum->enabled_ns += fields[1];
    sum->running_ns += fields[2];
}

static void perf_close(void *counting)
{
    GArray *opened = counting;
    for (unsigned i = opened->len; i > 0; i--)
        close(g_array_index(opened, struct open_event, i - 1).fd);
    g_array_unref(opened);
}

static int open_thread(const struct event_set *set, uint64_t events, pid_t thread, GArray *opened,
                       struct error *error)
{
    int leaders[EVENT_LIMIT];
    for (unsigned group = 0; group < EVENT_LIMIT; group++)
        leaders[group] = -1;
    for (unsigned i = 0; i < set->event_count; i++) {
        const struct counter_event *event = &set->events[i];
        if (!has_event(events, i))
            continue;
        int leader = event->group >= 0 ? leaders[event->group] : -1;
        struct open_event entry = {perf_open_for_thread(event, thread, leader), i, leader < 0};
        if (entry.fd < 0 && errno == ESRCH)
            return 0;
        if (entry.fd < 0)
            return error_set(error, "%s could not be opened: %m", event->name);
        if (entry.leads && event->group >= 0)
            leaders[event->group] = entry.fd;
        g_array_append_val(opened, entry);
    }
    return 0;
}

static void *perf_open(const struct event_set *set, uint64_t events, struct counted_process process,
                       struct error *error)
{
    GArray *opened = g_array_new(FALSE, FALSE, sizeof(struct open_event));
    int result = 0;
    for (unsigned i = 0; i < process.threads->len && result == 0; i++)
        result = open_thread(set, events, g_array_index(process.threads, pid_t, i), opened, error);
    if (result == 0 && opened->len == 0)
        result = error_set(error, "the process had ended");
    if (result < 0) {
        perf_close(opened);
        return NULL;
    }
    for (unsigned i = 0; i < opened->len; i++) {
        const struct open_event *entry = &g_array_index(opened, struct open_event, i);
        if (entry->leads)
            ioctl(entry->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return opened;
}

static void perf_read(void *counting, struct reading readings[EVENT_LIMIT])
{
    const GArray *opened = counting;
    for (unsigned i = 0; i < opened->len; i++) {
        const struct open_event *entry = &g_array_index(opened, struct open_event, i);
        perf_add_reading(entry->fd, &readings[entry->index]);
    }
}

const struct backend perf_backend = {perf_open, perf_read, perf_close};
