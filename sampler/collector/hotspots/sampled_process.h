/* Samples all threads of one process into a stack table. A thread has a descriptor and a ring while
 * it lives, and no longer. */
#ifndef MPIPROF_SAMPLED_PROCESS_H
#define MPIPROF_SAMPLED_PROCESS_H

#include "sampler/collector/hotspots/stack_table.h"

/* What all sampled processes of the node have in common. */
struct sampling {
    struct code_files *files;
    enum sample_event event;
    uint64_t lockable_bytes, locked_bytes; /* rings are locked memory */
    unsigned open_rings;
};

/* One visit to a process's rings. */
struct drain {
    uint64_t now_ns;
    double hz;                  /* the rate from now on; 0 for the last visit */
    uint64_t from_ns, until_ns; /* samples outside this span of CLOCK_MONOTONIC are left out */
    bool crowded;               /* set if a ring was nearly full */
    uint64_t next_visit_in_ns;  /* lowered to when the smallest ring will be a third full */
};

/* Sampling starts at the first drain. `sampling` and `table` must outlast the process. Why a thread
 * could not be sampled is written to the table. */
struct sampled_process *sampled_process_create(struct sampling *sampling, pid_t pid,
                                               struct stack_table *table);
void sampled_process_destroy(struct sampled_process *process);

/* Most of a drain is cache misses, which overlap if this is called for all processes first. */
void sampled_process_prefetch(const struct sampled_process *process);

/* Takes in what the kernel has recorded, follows threads and libraries, and sets the rate. */
void sampled_process_drain(struct sampled_process *process, struct drain *drain);

#endif
