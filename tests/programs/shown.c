/* A job with something for every part of the pages: a ring of non-blocking messages of two sizes,
 * a reduction, and a rank with extra work.
 *
 *   shown ROUNDS WORK [even|hang]
 *
 * WORK is thousands of steps a round. `even` gives no rank extra work, and ends with polls in a
 * second thread and a barrier. `hang` leaves every rank waiting for the next. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SMALL 8
#define LARGE 1024
#define RING_TAG 7
#define POLLS 50

static volatile double sink;

__attribute__((noinline)) static void relax_grid(long steps)
{
    for (long i = 0; i < steps; i++)
        sink = sink * 0.5 + 1;
}

__attribute__((noinline)) static void refine_mesh(long steps)
{
    for (long i = 0; i < steps; i++)
        sink = sink * 0.25 + 2;
}

__attribute__((noinline)) static void exchange_halo(int from, int to, int count)
{
    static double outgoing[LARGE], incoming[LARGE];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(incoming, count, MPI_DOUBLE, from, RING_TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(outgoing, count, MPI_DOUBLE, to, RING_TAG, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

static void *poll_in_vain(void *unused)
{
    for (int i = 0, found; i < POLLS; i++)
        MPI_Iprobe(0, RING_TAG + 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv)
{
    int rank, size, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long rounds = strtol(argv[1], NULL, 10), steps = 1000 * strtol(argv[2], NULL, 10);
    const char *mode = argc > 3 ? argv[3] : "";
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    for (long round = 0; round < rounds; round++) {
        relax_grid(steps);
        if (rank == 1 && strcmp(mode, "even") != 0)
            refine_mesh(6 * steps);
        exchange_halo(previous, next, round % 4 == 0 ? LARGE : SMALL);
        double residual = sink;
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    pthread_t poller;
    if (strcmp(mode, "even") == 0 && pthread_create(&poller, NULL, poll_in_vain, NULL) == 0)
        pthread_join(poller, NULL);
    if (strcmp(mode, "hang") == 0)
        MPI_Recv(&size, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
