/* What a process's job was given on this node. */
#ifndef MPIPROF_ALLOCATION_H
#define MPIPROF_ALLOCATION_H

#include <sys/types.h>

#include "sampler/collector/counters/counter_records.h"

struct allocation {
    unsigned cpus;         /* Slurm's count; 0 outside Slurm */
    uint64_t memory_bytes; /* the least of the cgroups', Slurm's and the node's */
    enum memory_limit_source memory_source;
};

/* Reads /proc and /sys below `root`, which is "" but in tests. */
struct allocation allocation_find(const char *root, pid_t pid);

#endif
