#include "sampler/collector/hotspots/perf_access.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "sampler/collector/hotspots/sample_ring.h"

/* The highest level at which a user may sample their own processes. */
#define OPEN_LEVEL 2

int perf_access_paranoid(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &text, NULL, NULL))
        return OPEN_LEVEL;
    return (int)g_ascii_strtoll(text, NULL, 10);
}

int perf_access_explain(int number, int paranoid, struct error *error)
{
    bool refused = number == EACCES || number == EPERM;
    if (refused && paranoid > OPEN_LEVEL)
        return error_set(error,
                         "the kernel forbids perf_event (kernel.perf_event_paranoid is %d); an "
                         "administrator can allow it with: sysctl kernel.perf_event_paranoid=%d",
                         paranoid, OPEN_LEVEL);
    if (refused)
        return error_set(error,
                         "perf_event was refused although kernel.perf_event_paranoid is %d (it "
                         "must be at most %d); a container's seccomp filter, a security module or "
                         "a set-uid program can cause that",
                         paranoid, OPEN_LEVEL);
    if (number == ENOSYS)
        return error_set(error, "this kernel has no perf_event (CONFIG_PERF_EVENTS)");
    if (number == ESRCH)
        return error_set(error, "the process ended before sampling could start");
    if (number == ENOMEM)
        return error_set(error, "no memory could be locked for samples; raise `ulimit -l` or "
                                "kernel.perf_event_mlock_kb");
    return error_set(error, "perf_event_open failed: %s", g_strerror(number));
}

int perf_access_check(struct error *error)
{
    int paranoid = perf_access_paranoid();
    if (geteuid() == 0 && paranoid > OPEN_LEVEL)
        return perf_access_explain(EACCES, paranoid, error);
    if (sample_event_works(SAMPLE_EVENT_TASK_CLOCK))
        return 0;
    return perf_access_explain(errno, paranoid, error);
}
