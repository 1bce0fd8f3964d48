/* Passes 1,000 bytes round a ring 20 times. Rank 1 is the slow one. Each rank prints its rank and
 * the seconds that it measured inside MPI. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define ROUNDS 20
#define BYTES 1000

static inline __attribute__((always_inline)) int pass_on(int rank, int size)
{
    static char out[BYTES], in[BYTES];
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    MPI_Comm ring = MPI_COMM_WORLD;
    MPI_Status status;
    return MPI_Sendrecv(out, BYTES, MPI_CHAR, to, 0, in, BYTES, MPI_CHAR, from, 0, ring, &status);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double in_mpi = 0;
    for (int round = 0; round < ROUNDS; round++) {
        usleep(rank == 1 ? 40000 : 2000);
        double start = MPI_Wtime();
        pass_on(rank, size);
        MPI_Barrier(MPI_COMM_WORLD);
        in_mpi += MPI_Wtime() - start;
    }
    printf("{\"rank\": %d, \"in_mpi\": %f}\n", rank, in_mpi);
    return MPI_Finalize();
}
