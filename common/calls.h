/* The MPI calls that mpiprof knows. Ids and names are generated from sampler/calls.table.
 * Id 0 is "no call". Ids hold within one build: stored formats carry names. */
#ifndef MPIPROF_CALLS_H
#define MPIPROF_CALLS_H

#include <stdint.h>

/* Room in the per-call arrays of a rank file. */
#define CALL_ID_LIMIT 448

/* Stored in bundles: add to the end. */
enum call_family {
    FAMILY_STARTUP,        /* Init, Finalize and the session calls: outside MPI time */
    FAMILY_POINT_TO_POINT, /* with probes, Start and Pready */
    FAMILY_COMPLETION,     /* Wait, Test, Cancel, Request_free */
    FAMILY_COLLECTIVE,
    FAMILY_ONE_SIDED,
    FAMILY_IO,
    FAMILY_COMMUNICATOR, /* with topologies and process management */
    FAMILY_DATATYPE,     /* with packing */
    FAMILY_OTHER,
};

/* Who waits for whom in a collective. Stored in bundles: add to the end. */
enum call_pattern {
    PATTERN_NONE,
    PATTERN_BARRIER,
    PATTERN_ALL_TO_ALL,
    PATTERN_ONE_TO_ALL,
    PATTERN_ALL_TO_ONE,
    PATTERN_SCAN,
    PATTERN_NEIGHBOURS,
};

enum call_trait {
    TRAIT_NONBLOCKING = 1 << 0, /* starts a transfer that a later call completes */
    TRAIT_PERSISTENT = 1 << 1,  /* prepares a request for MPI_Start */
    TRAIT_POLL = 1 << 2,        /* may return having found nothing */
};

struct call_info {
    char name[40]; /* "MPI_Send" */
    uint8_t family;
    uint8_t pattern;
    uint8_t traits;
};

/* NULL for 0 and for an id that no call has. */
const struct call_info *call_info(uint32_t id);

/* 0 for an unknown name. A linear search. */
uint32_t call_id_of(const char *name);

#endif
