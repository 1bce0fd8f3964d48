/* The least that a profiler with call sites can do: two readings of the cycle counter and one
 * table update. It is the yardstick of the benchmark, for the calls that it times. */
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

#define WRAP(name, parameters, arguments)                                                          \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        uint64_t start = clock_ticks(CLOCK_KIND_CYCLES);                                           \
        int result = PMPI_##name arguments;                                                        \
        record(__builtin_return_address(0), start);                                                \
        return result;                                                                             \
    }

WRAP(Send, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f), (a, b, c, d, e, f))
WRAP(Isend, (const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g),
     (a, b, c, d, e, f, g))
WRAP(Irecv, (void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *g),
     (a, b, c, d, e, f, g))
WRAP(Sendrecv,
     (const void *a, int b, MPI_Datatype c, int d, int e, void *f, int g, MPI_Datatype h, int i,
      int j, MPI_Comm k, MPI_Status *l),
     (a, b, c, d, e, f, g, h, i, j, k, l))
WRAP(Wait, (MPI_Request * a, MPI_Status *b), (a, b))
WRAP(Waitall, (int a, MPI_Request *b, MPI_Status *c), (a, b, c))
WRAP(Iprobe, (int a, int b, MPI_Comm c, int *d, MPI_Status *e), (a, b, c, d, e))
WRAP(Testany, (int a, MPI_Request *b, int *c, int *d, MPI_Status *e), (a, b, c, d, e))
WRAP(Allreduce, (const void *a, void *b, int c, MPI_Datatype d, MPI_Op e, MPI_Comm f),
     (a, b, c, d, e, f))
WRAP(Alltoallv,
     (const void *a, const int *b, const int *c, MPI_Datatype d, void *e, const int *f,
      const int *g, MPI_Datatype h, MPI_Comm i),
     (a, b, c, d, e, f, g, h, i))
WRAP(Put,
     (const void *a, int b, MPI_Datatype c, int d, MPI_Aint e, int f, MPI_Datatype g, MPI_Win h),
     (a, b, c, d, e, f, g, h))
WRAP(Win_flush, (int a, MPI_Win b), (a, b))
