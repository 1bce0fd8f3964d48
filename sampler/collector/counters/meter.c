#include "sampler/collector/counters/meter.h"

#include <string.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "sampler/collector/counters/backend.h"
#include "sampler/collector/proc.h"

#define OPEN_ATTEMPTS 4

/* Any program causes each of Arm's common events, such as branches and stalls, in so many cycles.
 */
#define TELLING_CYCLES 1e7
#define ARM_COMMON_CODES 0x40

/* PAPI reopens all of a thread's events for each one that is added. Past this many threads that
 * would take the collector over its budget, and the same events are opened directly. */
#define PAPI_THREAD_LIMIT 16

struct meter {
    const struct event_set *set;
    uint64_t opened_at;
    uint64_t events;
    unsigned part_count;
    struct part {
        const struct backend *backend;
        void *counting;
    } parts[4];
    enum counter_backend core_backend;
    unsigned descriptors, papi_threads;
    struct error problem;
    bool has_false_zeros;
};

/* Of the whole process. */
static unsigned descriptors_held, papi_threads_held;

static bool add_part(struct meter *meter, const struct backend *backend, uint64_t events,
                     struct counted_process process, struct error *error)
{
    void *counting = events != 0 ? backend->open(meter->set, events, process, error) : NULL;
    if (counting == NULL)
        return false;
    meter->parts[meter->part_count++] = (struct part){backend, counting};
    meter->events |= events;
    return true;
}

/* The other probes need descriptors too. */
static bool reserve_descriptors(struct meter *meter, uint64_t events, unsigned threads)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned needed = threads * __builtin_popcountll(events);
    if (descriptors_held + needed > limit.rlim_cur / 3)
        return false;
    descriptors_held += needed;
    meter->descriptors += needed;
    return true;
}

static void open_core(struct meter *meter, struct counted_process process)
{
    uint64_t events = event_set_select(meter->set, EVENT_CORE);
    unsigned threads = process.threads->len;
    if (events == 0)
        return;
    if (!reserve_descriptors(meter, events, threads)) {
        error_set(&meter->problem, "counting all threads needs a higher `ulimit -Hn`");
        return;
    }
    if (meter->set->papi_allowed && papi_threads_held + threads <= PAPI_THREAD_LIMIT) {
        struct error why;
        if (add_part(meter, &papi_backend, events, process, &why)) {
            papi_threads_held += meter->papi_threads = threads;
            meter->core_backend = COUNTED_BY_PAPI;
            return;
        }
        log_debug("%s; using perf_event directly", why.text);
    }
    if (add_part(meter, &perf_backend, events, process, &meter->problem))
        meter->core_backend = COUNTED_BY_PERF_EVENT;
}

static void open_software(struct meter *meter, struct counted_process process)
{
    uint64_t direct = event_set_select(meter->set, EVENT_SOFTWARE), in_proc = 0;
    for (unsigned i = 0; i < meter->set->event_count; i++) {
        if (meter->set->events[i].from_proc)
            direct &= ~(1ULL << i);
        if (meter->set->events[i].kind == EVENT_SOFTWARE &&
            proc_backend_has(&meter->set->events[i]))
            in_proc |= 1ULL << i;
    }
    if (reserve_descriptors(meter, direct, process.threads->len))
        add_part(meter, &perf_backend, direct, process, NULL);
    add_part(meter, &proc_backend, in_proc & ~meter->events, process, &meter->problem);
}

/* A thread that started while we opened may have inherited none of the events, or only some. */
static bool threads_appeared(struct counted_process process)
{
    g_autoptr(GArray) now = proc_threads(process.pid);
    return now->len > process.threads->len ||
           (now->len == process.threads->len && now->len > 0 &&
            memcmp(now->data, process.threads->data, now->len * sizeof(pid_t)) != 0);
}

struct meter *meter_open(const struct event_set *set, pid_t pid, unsigned kinds)
{
    for (unsigned attempt = 1;; attempt++) {
        struct meter *meter = g_new0(struct meter, 1);
        meter->set = set;
        g_autoptr(GArray) threads = proc_threads(pid);
        struct counted_process process = {pid, threads};
        if (kinds & 1U << EVENT_CORE)
            open_core(meter, process);
        meter->opened_at = clock_monotonic_ns();
        if (kinds & 1U << EVENT_SOFTWARE)
            open_software(meter, process);
        if (attempt < OPEN_ATTEMPTS && threads_appeared(process)) {
            meter_close(meter);
            continue;
        }
        if (kinds & 1U << EVENT_UNCORE)
            add_part(meter, &uncore_backend, event_set_select(set, EVENT_UNCORE), process,
                     &meter->problem);
        return meter;
    }
}

void meter_close(struct meter *meter)
{
    if (meter == NULL)
        return;
    for (unsigned i = 0; i < meter->part_count; i++)
        meter->parts[i].backend->close(meter->parts[i].counting);
    descriptors_held -= meter->descriptors;
    papi_threads_held -= meter->papi_threads;
    g_free(meter);
}

static struct event_count scale(const struct reading *reading)
{
    /* A process that never ran has no enabled time, and nothing happened in it. */
    if (reading->enabled_ns == 0)
        return (struct event_count){0, 1};
    if (reading->running_ns == 0)
        return (struct event_count){0, COVERAGE_NONE};
    double coverage = MIN((double)reading->running_ns / (double)reading->enabled_ns, 1);
    return (struct event_count){reading->value / coverage,
                                reading->scaled ? COVERAGE_UNKNOWN : coverage};
}

/* -1 if it was not counted. */
static double count_of(const struct event_set *set, const struct counter_counts *counts,
                       const char *key)
{
    for (unsigned i = 0; i < set->event_count; i++) {
        if (g_str_equal(set->events[i].key, key) && counts->events[i].coverage != COVERAGE_NONE)
            return counts->events[i].count;
    }
    return -1;
}

bool meter_drop_false_zeros(const struct event_set *set, struct counter_counts *counts)
{
    if (count_of(set, counts, "cycles") < TELLING_CYCLES)
        return false;
    bool is_mute = count_of(set, counts, "instructions") == 0, dropped = false;
    for (unsigned i = 0; i < set->event_count; i++) {
        struct event_count *counted = &counts->events[i];
        bool is_common =
            g_str_has_prefix(set->pmu, "arm") && set->events[i].codes[0] < ARM_COMMON_CODES;
        if (set->events[i].kind == EVENT_CORE && counted->count == 0 &&
            counted->coverage != COVERAGE_NONE && (is_mute || is_common)) {
            counted->coverage = COVERAGE_NONE;
            dropped = true;
        }
    }
    return dropped;
}

void meter_read(struct meter *meter, struct counter_counts *counts)
{
    struct reading readings[EVENT_LIMIT] = {0};
    for (unsigned i = 0; i < meter->part_count; i++)
        meter->parts[i].backend->read(meter->parts[i].counting, readings);
    counts->seconds = (double)(clock_monotonic_ns() - meter->opened_at) / 1e9;
    counts->backend = meter->core_backend;
    counts->length = meter->set->event_count;
    for (unsigned i = 0; i < counts->length; i++)
        counts->events[i] = has_event(meter->events, i) ? scale(&readings[i])
                                                        : (struct event_count){0, COVERAGE_NONE};
    meter->has_false_zeros = meter_drop_false_zeros(meter->set, counts);
}

const char *meter_problem(const struct meter *meter)
{
    if (meter->problem.text[0] != '\0')
        return meter->problem.text;
    return meter->has_false_zeros ? "the PMU accepts events that it does not count" : NULL;
}
