/* Software counts from /proc. They vanish with the process, so the time after the last reading
 * shows as time that was not counted. */
#include <linux/perf_event.h>
#include <string.h>

#include "common/clock.h"
#include "sampler/collector/counters/backend.h"
#include "sampler/collector/proc.h"

#define CODES (PERF_COUNT_SW_CPU_MIGRATIONS + 1)

struct proc_counting {
    const struct event_set *set;
    uint64_t events;
    pid_t pid;
    uint64_t opened_at, read_at;
    uint64_t first[CODES], last[CODES]; /* by perf's software event codes */
    bool has_scheduler_file;
};

bool proc_backend_has(const struct counter_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->codes[0] >= PERF_COUNT_SW_TASK_CLOCK &&
           event->codes[0] < CODES;
}

static uint64_t page_faults(pid_t pid)
{
    struct proc_text stat;
    if (!proc_read(&stat, "/proc/%d/stat", pid))
        return 0;
    uint64_t sum = 0;
    for (int field = STAT_MINOR_FAULTS; field <= STAT_CHILDRENS_MAJOR_FAULTS; field++)
        sum += proc_stat_field(&stat, field);
    return sum;
}

static bool take_counts(struct proc_counting *counting)
{
    uint64_t now[CODES] = {[PERF_COUNT_SW_PAGE_FAULTS] = page_faults(counting->pid)};
    g_autoptr(GArray) threads = proc_threads(counting->pid);
    for (unsigned i = 0; i < threads->len; i++) {
        struct proc_text text;
        if (!proc_read(&text, "/proc/%d/task/%d/sched", counting->pid,
                       g_array_index(threads, pid_t, i)))
            continue;
        counting->has_scheduler_file = true;
        now[PERF_COUNT_SW_CONTEXT_SWITCHES] += proc_field(&text, "nr_switches");
        now[PERF_COUNT_SW_CPU_MIGRATIONS] += proc_field(&text, "se.nr_migrations");
    }
    now[PERF_COUNT_SW_TASK_CLOCK] = proc_cpu_ns(counting->pid);
    if (now[PERF_COUNT_SW_TASK_CLOCK] == 0)
        return false;
    /* A thread that ends takes its counts along. */
    for (unsigned code = 0; code < CODES; code++)
        counting->last[code] = MAX(counting->last[code], now[code]);
    counting->read_at = clock_monotonic_ns();
    return true;
}

static void *proc_open(const struct event_set *set, uint64_t events, struct counted_process process,
                       struct error *error)
{
    g_autofree struct proc_counting *counting = g_new(struct proc_counting, 1);
    *counting = (struct proc_counting){.set = set, .events = events, .pid = process.pid};
    if (!take_counts(counting)) {
        error_set(error, "the process had ended");
        return NULL;
    }
    memcpy(counting->first, counting->last, sizeof counting->first);
    counting->opened_at = counting->read_at;
    return g_steal_pointer(&counting);
}

static void proc_backend_read(void *state, struct reading readings[EVENT_LIMIT])
{
    struct proc_counting *counting = state;
    uint64_t now = take_counts(counting) ? counting->read_at : clock_monotonic_ns();
    for (unsigned i = 0; i < counting->set->event_count; i++) {
        if (!has_event(counting->events, i))
            continue;
        uint64_t code = counting->set->events[i].codes[0];
        readings[i].value = (double)(counting->last[code] - counting->first[code]);
        readings[i].enabled_ns = now - counting->opened_at;
        if (code < PERF_COUNT_SW_CONTEXT_SWITCHES || counting->has_scheduler_file)
            readings[i].running_ns = counting->read_at - counting->opened_at;
    }
}

const struct backend proc_backend = {proc_open, proc_backend_read, g_free};
