/* A user's own PMPI tool, which counts barriers and passes some other calls on. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    volatile int result = PMPI_Wait(request, status);
    return result;
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    volatile int result = PMPI_Isend(buffer, count, type, peer, tag, comm, request);
    return result;
}

int MPI_Finalize(void)
{
    printf("other tool: %d barriers\n", barriers);
    return PMPI_Finalize();
}
