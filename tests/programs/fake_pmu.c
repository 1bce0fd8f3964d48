/* Preloaded, this gives a machine without a PMU one on which every event counts nanoseconds of
 * CPU time. A group holds FAKE_PMU_COUNTERS events. With FAKE_PMU_HALF, each event claims to have
 * been on a counter for half of the time. With FAKE_PMU_FORBIDDEN, no event opens, and with
 * FAKE_PMU_SLOW each takes 5 ms. It refuses pinned events, which would shut others out. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FD_LIMIT 4096

static int group_size[FD_LIMIT]; /* 0 unless it is one of the fake events */

static long next_syscall(long number, const long *a)
{
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long open_fake(struct perf_event_attr attributes, long *arguments)
{
    const char *counters = getenv("FAKE_PMU_COUNTERS");
    int leader = (int)arguments[3];
    if (attributes.pinned || (leader >= 0 && leader < FD_LIMIT && counters != NULL &&
                              group_size[leader] >= strtol(counters, NULL, 10))) {
        errno = EINVAL;
        return -1;
    }
    if (getenv("FAKE_PMU_SLOW") != NULL)
        usleep(5000);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    arguments[0] = (long)&attributes;
    long fd = next_syscall(SYS_perf_event_open, arguments);
    arguments[0] = 0;
    if (fd >= 0 && fd < FD_LIMIT)
        group_size[fd] = 1;
    if (fd >= 0 && leader >= 0 && leader < FD_LIMIT)
        group_size[leader]++;
    return fd;
}

long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    const struct perf_event_attr *attributes = va_arg(list, void *);
    arguments[0] = (long)attributes;
    for (int i = 1; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && getenv("FAKE_PMU_FORBIDDEN") != NULL) {
        errno = EACCES;
        return -1;
    }
    if (number == SYS_perf_event_open && attributes->sample_period == 0 &&
        (attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_RAW))
        return open_fake(*attributes, arguments);
    return next_syscall(number, arguments);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t length = next_syscall(SYS_read, (long[6]){fd, (long)buffer, (long)size});
    uint64_t *fields = buffer; /* value, time enabled, time running */
    if (length == 3 * sizeof *fields && fd < FD_LIMIT && group_size[fd] > 0 &&
        getenv("FAKE_PMU_HALF") != NULL) {
        fields[0] /= 2;
        fields[2] /= 2;
    }
    return length;
}

int close(int fd)
{
    if (fd >= 0 && fd < FD_LIMIT)
        group_size[fd] = 0;
    return (int)next_syscall(SYS_close, (long[6]){fd});
}
