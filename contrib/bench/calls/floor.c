/* The least that a profiler with call sites can do: two readings of the cycle counter and one
 * table update. It is the yardstick of the benchmark, for the null send and the failed probe. */
#include <mpi.h>

#include "common/clock.h"

struct entry {
    const void *site;
    uint64_t count, ticks;
} floor_table[1024];

static inline void record(const void *site, uint64_t start)
{
    uint64_t end = clock_ticks(CLOCK_KIND_CYCLES);
    struct entry *entry = &floor_table[((uintptr_t)site * 0x9e3779b97f4a7c15ULL) >> 54];
    entry->site = site;
    entry->count++;
    entry->ticks += end - start;
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    uint64_t start = clock_ticks(CLOCK_KIND_CYCLES);
    int result = PMPI_Send(buffer, count, type, peer, tag, comm);
    record(__builtin_return_address(0), start);
    return result;
}

int MPI_Iprobe(int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    uint64_t start = clock_ticks(CLOCK_KIND_CYCLES);
    int result = PMPI_Iprobe(peer, tag, comm, found, status);
    record(__builtin_return_address(0), start);
    return result;
}
