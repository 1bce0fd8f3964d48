/* Where the code of one process lies. */
#ifndef MPIPROF_ADDRESS_SPACE_H
#define MPIPROF_ADDRESS_SPACE_H

#include "sampler/collector/hotspots/code_file.h"

struct code_range {
    uint64_t start, end, bias;
    struct code_file
        *file; /* NULL for code in no file, and for MPI; else lasts as the space does */
    bool is_mpi;
};

struct address_space *address_space_create(struct code_files *files, pid_t pid);
void address_space_destroy(struct address_space *space);

/* Replaces what lay there before. */
void address_space_map(struct address_space *space, const struct code_mapping *mapping);

/* Takes in /proc/PID/maps, for mappings that no ring has reported. Keeps what it knows if the
 * process is gone. */
void address_space_reload(struct address_space *space);

/* NULL if no code is known there. The range is valid until the space changes. */
const struct code_range *address_space_find(struct address_space *space, uint64_t address);

#endif
