/* A user's own PMPI tool, which counts barriers. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void)
{
    printf("other tool: %d barriers\n", barriers);
    return PMPI_Finalize();
}
