/* A preload that shares no code with mpiprof: it times every communication call of LAMMPS and hpcc,
 * and at MPI_Finalize appends the rank's total seconds to $TIMER_FILE. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double total;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* These calls take at most twelve arguments, all integers or pointers. */
#define WORDS                                                                                      \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define TIMED(name)                                                                                \
    int MPI_##name(WORDS)                                                                          \
    {                                                                                              \
        static int (*next)(WORDS);                                                                 \
        if (next == NULL)                                                                          \
            next = (int (*)(WORDS))dlsym(RTLD_NEXT, "MPI_" #name);                                 \
        double start = now();                                                                      \
        int result = next(a, b, c, d, e, f, g, h, i, j, k, l);                                     \
        total += now() - start;                                                                    \
        return result;                                                                             \
    }

/* clang-format off */
TIMED(Allgather) TIMED(Allgatherv) TIMED(Allreduce) TIMED(Alltoall) TIMED(Alltoallv) TIMED(Barrier)
TIMED(Bcast) TIMED(Cancel) TIMED(Cart_create) TIMED(Comm_dup) TIMED(Comm_free) TIMED(Comm_split)
TIMED(Gather) TIMED(Gatherv) TIMED(Iprobe) TIMED(Irecv) TIMED(Isend) TIMED(Issend) TIMED(Recv)
TIMED(Reduce) TIMED(Reduce_scatter) TIMED(Rsend) TIMED(Scan) TIMED(Scatter) TIMED(Scatterv)
TIMED(Send) TIMED(Sendrecv) TIMED(Ssend) TIMED(Test) TIMED(Testany) TIMED(Wait) TIMED(Waitall)
TIMED(Waitany)

int MPI_Finalize(void)
/* clang-format on */
{
    const char *path = getenv("TIMER_FILE");
    FILE *file = path != NULL ? fopen(path, "a") : NULL;
    if (file != NULL) {
        fprintf(file, "%.9f\n", total);
        fclose(file);
    }
    return ((int (*)(void))dlsym(RTLD_NEXT, "MPI_Finalize"))();
}
