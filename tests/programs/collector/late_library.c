/* A library that stages.c loads once MPI has started, as Python loads a module. */
#include <mpi.h>

int hang(int peer)
{
    int never;
    MPI_Recv(&never, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return never;
}
