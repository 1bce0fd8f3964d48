/* A program whose variables have the names of libc's functions, and that gives MPI_Pcontrol many
 * arguments. As a library, with TOOL, it is a PMPI tool that prints those. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

#ifdef TOOL
int MPI_Pcontrol(const int level, ...)
{
    va_list rest;
    va_start(rest, level);
    for (int i = 0; i < 8; i++)
        printf("%d", va_arg(rest, int));
    va_end(rest);
    return 0;
}
#else
char basename[256], flock[8];

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Pcontrol(102, 1, 2, 3, 4, 5, 6, 7, 8);
    for (int i = 0; i < 10; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
#endif
