/* interval [ARRIVED RESUME]: 5 MPI_Allreduce and then 5 more; rank 0 prints their sum. In between,
 * rank 0 makes the file ARRIVED, and all ranks wait for the file RESUME. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 1; round <= 10; round++) {
        int part;
        MPI_Allreduce(&round, &part, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        sum += part;
        if (round == 5 && argc > 2 && rank == 0)
            fclose(fopen(argv[1], "w"));
        while (round == 5 && argc > 2 && access(argv[2], F_OK) != 0)
            usleep(10000);
    }
    if (rank == 0)
        printf("sum %d\n", sum);
    return MPI_Finalize();
}
