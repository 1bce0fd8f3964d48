/* The bundle records of the counters and placement probes: at most one of each for a rank. */
#ifndef MPIPROF_COUNTER_RECORDS_H
#define MPIPROF_COUNTER_RECORDS_H

#include "common/bundle_records.h"
#include "sampler/collector/counters/event_set.h"

#define COVERAGE_NONE 0
#define COVERAGE_UNKNOWN (-1)

/* Stored in bundles: add to the end. */
enum counter_backend {
    COUNTED_BY_NOTHING,
    COUNTED_BY_PAPI,
    COUNTED_BY_PERF_EVENT,
};

struct counter_counts {
    double seconds;   /* the wall time that the counts stand for */
    uint32_t backend; /* enum counter_backend, of the core events */
    uint32_t length;
    struct event_count {
        double count;    /* scaled to all of the time */
        double coverage; /* the share of it that was counted, or a COVERAGE_ value */
    } events[EVENT_LIMIT];
};

/* One rank of a run on each node carries the uncore counts. */
struct counters_record {
    const char *set;     /* from event_set_describe(); "" if the event files failed */
    const char *problem; /* why some of its events were not opened for this rank, or "" */
    bool shared;         /* the job used the PMU itself */
    struct counter_counts counts;
};

/* Stored in bundles: add to the end. */
enum memory_limit_source {
    LIMIT_NODE,
    LIMIT_CGROUP,
    LIMIT_SLURM,
};

/* Cores are physical ones. A thread is busy if it ran, or waited for a CPU, for a tenth of the
 * process's life; a rank has at least one. */
struct placement_figures {
    uint32_t cores, numa_nodes; /* that its busy threads may run on */
    uint32_t threads, busy_threads;
    uint64_t cpu_ns, peak_memory_bytes;
    uint64_t age_ns; /* of the process when it was last seen */

    /* The ranks that are confined to this rank's cores, itself too, and their busy threads. */
    uint32_t crowd_ranks, crowd_threads;

    /* The step's ranks on the node while this one lived, and any others on their cores. */
    uint32_t node_cores;      /* that the step may run on */
    uint32_t allocated_cores; /* by Slurm; 0 if it did not start the job */
    uint32_t covered_cores;   /* the most that some rank might run on */
    uint32_t node_threads;    /* the most busy ones */
    uint64_t node_memory_bytes, memory_limit_bytes;
    uint32_t limit_source; /* enum memory_limit_source */

    /* From version 2 on; 0 in older records. */
    uint32_t crowd_cpus;        /* the hardware threads that the crowd may run on */
    uint32_t gpus;              /* that Slurm gave the step on this node */
    uint64_t ran_ns, waited_ns; /* of its busy threads, on a CPU and for one; 0 and 0 if unknown */
    uint64_t mapped_file_bytes; /* the most that was seen resident */
};

/* The CPU time is that of the last visit, and says little of a run of `seconds` if that was early.
 */
static inline bool placement_was_seen_late(const struct placement_figures *seen, double seconds)
{
    return (double)seen->age_ns / 1e9 >= seconds / 2;
}

struct placement_record {
    const char *cpus, *numa_nodes; /* lists of the kernel's numbers, as "0-3,8" */
    struct placement_figures figures;
};

extern const struct bundle_type counters_record_type, placement_record_type;

#endif
