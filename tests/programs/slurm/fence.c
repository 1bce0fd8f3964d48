/* fence FILE: rank 0 makes FILE late, just before MPI_Finalize. Any rank that leaves MPI_Finalize
 * before FILE is there fails. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        usleep(300000);
        close(creat(argv[1], 0644));
    }
    MPI_Finalize();
    return access(argv[1], F_OK) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
