/* A triad on three OpenMP threads a rank. Each rank prints the CPU seconds of its threads in it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "await_collector.h"
#include "hot_work.h"

#define LENGTH 30000
#define SECONDS_A_THREAD 0.4

static __attribute__((noipa)) void triad(double *a, const double *b, const double *c)
{
    for (int repeat = 0; repeat < 50; repeat++)
        for (int i = 0; i < LENGTH; i++)
            a[i] = b[i] + repeat * c[i];
}

int main(int argc, char **argv)
{
    int provided;
    double seconds = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    await_collector();
#pragma omp parallel num_threads(3) reduction(+ : seconds)
    {
        double *arrays = calloc(3, LENGTH * sizeof(double)), began = thread_seconds();
        while (arrays != NULL && thread_seconds() - began < SECONDS_A_THREAD)
            triad(arrays, arrays + LENGTH, arrays + 2 * LENGTH);
        seconds += thread_seconds() - began;
        free(arrays);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    printf("%f\n", seconds);
    return 0;
}
