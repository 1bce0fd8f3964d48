/* What a process's step was given on this node. */
#ifndef MPIPROF_ALLOCATION_H
#define MPIPROF_ALLOCATION_H

#include <sys/types.h>

#include "sampler/collector/counters/counter_records.h"
#include "sampler/collector/cpu_set.h"

struct allocation {
    unsigned cpus, gpus;   /* Slurm's counts; 0 outside Slurm */
    struct cpu_set cpuset; /* of its cgroup; empty if that cannot be read */
    uint64_t memory_bytes; /* the least of the cgroups', Slurm's and the node's */
    enum memory_limit_source memory_source;
};

/* Reads /proc and /sys below `root`, which is "" but in tests. */
struct allocation allocation_find(const char *root, pid_t pid);

#endif
