/* The demo's example: a one-dimensional heat equation in which one rank was given four times as
 * many cells as the others, so that they wait for it in every step. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS = 200,
    SWEEPS = 20,
    CELLS = 50000,
    OVERLOADED_RANK = 2,
    OVERLOAD = 4,
};

static double relax(double *heat, int cells)
{
    double change = 0;
    for (int i = 1; i <= cells; i++) {
        double next = (heat[i - 1] + heat[i + 1]) / 2;
        change += (next - heat[i]) * (next - heat[i]);
        heat[i] = next;
    }
    return change;
}

static void exchange_edges(double *heat, int cells, int rank, int size)
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[cells + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&heat[cells], 1, MPI_DOUBLE, right, 0, &heat[0], 1, MPI_DOUBLE, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int cells = rank == OVERLOADED_RANK ? OVERLOAD * CELLS : CELLS;
    static double heat[OVERLOAD * CELLS + 2];
    for (int i = 0; i < cells + 2; i++)
        heat[i] = 20 + rank + i % 7;

    double change = 0, total_change = 0;
    for (int step = 0; step < STEPS; step++) {
        exchange_edges(heat, cells, rank, size);
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            change = relax(heat, cells);
        MPI_Allreduce(&change, &total_change, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("heat: %d steps on %d ranks, last change %.3g\n", STEPS, size, total_change);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
