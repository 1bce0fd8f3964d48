#include "sampler/collector/counters/counter_plan.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sampler/collector/counters/backend.h"
#include "sampler/collector/hotspots/perf_access.h"

typedef bool group_test(const struct event_set *set, uint64_t events, bool sampling);

/* The NMI watchdog takes one counter, and the CPU samples another. */
static bool fits_on_paper(const struct event_set *set, uint64_t events, bool sampling)
{
    unsigned needed = sampling ? 2 : 1;
    for (unsigned i = 0; i < set->event_count; i++)
        needed += has_event(events, i) ? set->events[i].counters : 0;
    return needed <= set->counters;
}

/* The kernel accepts a group that would fit an empty PMU, so see whether it really runs. */
static bool fits_by_trial(const struct event_set *set, uint64_t events, bool sampling)
{
    static const struct counter_event cycles = {.type = PERF_TYPE_HARDWARE};
    int fds[EVENT_LIMIT + 1], count = 0;
    bool fits = true;
    for (unsigned i = 0; i < set->event_count && fits; i++) {
        if (!has_event(events, i))
            continue;
        fds[count] = perf_open_for_thread(&set->events[i], 0, count > 0 ? fds[0] : -1);
        fits = fds[count] >= 0;
        count += fits;
    }
    if (fits && count > 0 && sampling) {
        fds[count] = perf_open_for_thread(&cycles, 0, fds[0]);
        fits = fds[count] >= 0 || errno == ENOENT;
        count += fds[count] >= 0;
    }
    struct reading reading = {0};
    if (fits && count > 0 && ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0)
        perf_add_reading(fds[0], &reading);
    while (count > 0)
        close(fds[--count]);
    return reading.running_ns > 0;
}

struct grouping {
    struct event_set *set;
    group_test *fits;
    bool sampling;
    uint64_t groups[EVENT_LIMIT];
};

/* One event always gets a group: if no counter is ever free, its reading says so. */
static bool place(struct grouping *grouping, uint64_t events)
{
    struct event_set *set = grouping->set;
    unsigned group = 0;
    while (group < set->group_count &&
           !grouping->fits(set, grouping->groups[group] | events, grouping->sampling))
        group++;
    if (group == set->group_count) {
        if ((events & (events - 1)) != 0 && !grouping->fits(set, events, grouping->sampling))
            return false;
        set->group_count++;
    }
    grouping->groups[group] |= events;
    for (unsigned i = 0; i < set->event_count; i++) {
        if (has_event(events, i))
            set->events[i].group = (int)group;
    }
    return true;
}

static void make_groups(struct event_set *set, uint64_t waiting, group_test *fits, bool sampling)
{
    struct grouping grouping = {.set = set, .fits = fits, .sampling = sampling};
    for (unsigned m = 0; m < set->metric_count; m++) {
        uint64_t events = set->metrics[m].formula.uses & waiting;
        waiting &= ~events;
        if (events == 0 || place(&grouping, events))
            continue;
        for (; events != 0; events &= events - 1)
            place(&grouping, events & -events);
    }
}

void counter_plan_on_paper(struct event_set *set, bool sampling)
{
    uint64_t events = 0;
    for (unsigned i = 0; i < set->event_count; i++)
        events |= (uint64_t)(set->events[i].kind == EVENT_CORE) << i;
    make_groups(set, events, fits_on_paper, sampling);
}

static bool means_unsupported(int number)
{
    return number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == EINVAL;
}

/* To open or close the first counter of faults, switches or migrations, the kernel patches its own
 * code and interrupts every core, and from then on each such event costs the rank more. */
static bool is_cheaper_from_proc(const struct counter_event *event)
{
    return event->kind == EVENT_SOFTWARE && proc_backend_has(event) &&
           event->codes[0] != PERF_COUNT_SW_TASK_CLOCK;
}

static void try_event(struct event_set *set, struct counter_event *event)
{
    event->from_proc = is_cheaper_from_proc(event);
    if (event->from_proc)
        return;
    int fd = perf_open_for_thread(event, 0, -1);
    struct error why;
    if (fd >= 0) {
        close(fd);
        return;
    }
    if (event->kind == EVENT_SOFTWARE && proc_backend_has(event)) {
        event->from_proc = true;
        return;
    }
    int number = errno;
    if (means_unsupported(number))
        error_set(&why, "the kernel does not offer %s on this processor", event->name);
    else
        perf_access_explain(number, perf_access_paranoid(), &why);
    event->problem = event_set_keep(set, why.text);
    if (event->kind == EVENT_CORE && set->problem == NULL && !means_unsupported(number))
        set->problem = event->problem;
}

void counter_plan_by_trial(struct event_set *set, bool sampling)
{
    uint64_t core_events = event_set_select(set, EVENT_CORE);
    for (unsigned i = 0; i < set->event_count; i++) {
        if (set->events[i].kind != EVENT_UNCORE)
            try_event(set, &set->events[i]);
    }
    if (core_events == 0 || event_set_select(set, EVENT_CORE) != 0) {
        set->problem = NULL;
        make_groups(set, event_set_select(set, EVENT_CORE), fits_by_trial, sampling);
        return;
    }
    if (set->problem == NULL)
        set->problem = "the kernel offers no PMU, as in most virtual machines";
    event_set_refuse(set, core_events, set->problem);
}
