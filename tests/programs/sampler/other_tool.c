/* A user's own PMPI tool, which counts barriers and passes waits on. */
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

int MPI_Finalize(void)
{
    printf("other tool: %d barriers\n", barriers);
    return PMPI_Finalize();
}
