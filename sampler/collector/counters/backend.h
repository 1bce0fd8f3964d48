/* The ways to count events. All count a running process from outside. */
#ifndef MPIPROF_COUNTER_BACKEND_H
#define MPIPROF_COUNTER_BACKEND_H

#include <sys/types.h>

#include "sampler/collector/counters/event_set.h"

/* The count is value * enabled_ns / running_ns. */
struct reading {
    double value;
    uint64_t enabled_ns, running_ns;
    bool scaled; /* `value` is scaled already, by an unknown factor */
};

struct counted_process {
    pid_t pid;
    const GArray *threads; /* pid_t; those that they start later are counted too */
};

struct backend {
    /* Starts counting `events`, a mask. `set` must outlast the result. NULL on failure. */
    void *(*open)(const struct event_set *set, uint64_t events, struct counted_process process,
                  struct error *error);

    /* Fills in its own events, with the totals since open(), in `readings` that are all zero. It
     * also works once the process has ended. */
    void (*read)(void *counting, struct reading readings[EVENT_LIMIT]);

    void (*close)(void *counting);
};

extern const struct backend papi_backend, perf_backend;

/* For page faults, switches and migrations; for CPU time too, where perf_event is forbidden. */
extern const struct backend proc_backend;
bool proc_backend_has(const struct counter_event *event);

/* Asks mpiprof-uncore, and counts the whole node whatever the process. */
extern const struct backend uncore_backend;

/* Opens one event on a thread (0: the caller). A leader (`leader` is -1) starts disabled.
 * Returns -1 with errno on failure. */
int perf_open_for_thread(const struct counter_event *event, pid_t thread, int leader);

/* Opens an enabled event that counts all that happens on a CPU. */
int perf_open_for_cpu(uint32_t type, uint64_t code, int cpu);

void perf_add_reading(int fd, struct reading *sum);

#endif
