/* Computes before, during and after a pause of the profile. */
#include <mpi.h>

#include "hot_work.h"

static double spent;

static __attribute__((noipa)) void recorded(void)
{
    HOT_WORK(0.5, spent);
}

static __attribute__((noipa)) void paused(void)
{
    HOT_WORK(0.5, spent);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    recorded();
    MPI_Pcontrol(0);
    paused();
    MPI_Pcontrol(1);
    recorded();
    MPI_Finalize();
    return 0;
}
