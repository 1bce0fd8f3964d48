/* A library that stages.c loads once MPI has started, as Python loads a module. */
#include <mpi.h>

int hang(int peer)
{
    int never;
    MPI_Comm_set_name(MPI_COMM_SELF, "own"); /* a sampled rank now records this library itself */
    MPI_Recv(&never, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return never;
}
