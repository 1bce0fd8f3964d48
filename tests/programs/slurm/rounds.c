/* rounds [N [FILE]]: N rounds (10) of one MPI_Sendrecv around a ring and one MPI_Allreduce.
 *
 * With FILE it then deadlocks: rank 0 receives from rank 1, which like all others is in a barrier.
 * Each rank appends its process id to FILE just before its last call. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void deadlock(int rank, const char *path)
{
    FILE *file = fopen(path, "a");
    if (file == NULL)
        exit(EXIT_FAILURE);
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
    int never;
    if (rank == 0)
        MPI_Recv(&never, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size, sum = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 10; round > 0; round--) {
        int left;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 1, &left, 1, MPI_INT,
                     (rank + size - 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&left, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) {
        printf("sum %d\n", sum);
        fflush(stdout);
    }
    if (argc > 2)
        deadlock(rank, argv[2]);
    MPI_Finalize();
    return 0;
}
