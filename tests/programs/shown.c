/* A job with something for every part of the pages: a ring of non-blocking messages of two sizes,
 * a reduction, and a rank with extra work.
 *
 *   shown ROUNDS WORK [even|hang|crowd]
 *
 * WORK is thousands of steps a round. `even` gives no rank extra work, and ends with polls in a
 * second thread and a barrier. `hang` leaves every rank waiting for the next. `crowd` puts the
 * rounds in regions, and ends with a pause and with a call in each of many threads. */
#include <mpi.h>
#include <mpiprof.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "await_collector.h"

#define SMALL 8
#define LARGE 1024
#define RING_TAG 7
#define POLLS 50
#define CROWD 24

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

/* All stay until all have called, so that none takes over another's lane. */
static void *call_once(void *all_called)
{
    int found;
    MPI_Iprobe(0, RING_TAG + 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    pthread_barrier_wait(all_called);
    return NULL;
}

static void pause_and_crowd(void)
{
    MPI_Pcontrol(0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    pthread_t threads[CROWD];
    pthread_barrier_t all_called;
    pthread_barrier_init(&all_called, NULL, CROWD);
    for (int i = 0; i < CROWD; i++) {
        if (pthread_create(&threads[i], NULL, call_once, &all_called) != 0)
            abort();
    }
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    int rank, size, provided;
    await_collector();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long rounds = strtol(argv[1], NULL, 10), steps = 1000 * strtol(argv[2], NULL, 10);
    const char *mode = argc > 3 ? argv[3] : "";
    int crowd = strcmp(mode, "crowd") == 0;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    for (long round = 0; round < rounds; round++) {
        if (crowd)
            mpiprof_region_begin("step");
        relax_grid(steps);
        if (rank == 1 && strcmp(mode, "even") != 0)
            refine_mesh(6 * steps);
        if (crowd)
            mpiprof_region_begin("<b>halo");
        exchange_halo(previous, next, round % 4 == 0 ? LARGE : SMALL);
        if (crowd) {
            mpiprof_region_end();
            mpiprof_region_end();
        }
        double residual = sink;
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    pthread_t poller;
    if (strcmp(mode, "even") == 0 && pthread_create(&poller, NULL, poll_in_vain, NULL) == 0)
        pthread_join(poller, NULL);
    if (crowd)
        pause_and_crowd();
    if (strcmp(mode, "hang") == 0)
        MPI_Recv(&size, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
