/* Regions, a pause, and call stacks through optimised frames of several shapes. */
#include <alloca.h>
#include <mpiprof.h>
#include <string.h>

#define KEEP __attribute__((noinline))

volatile int sink = 64;

KEEP static void plain_frame(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    sink++;
}

KEEP static void frame_with_alloca(void)
{
    char *memory = alloca(sink);
    memset(memory, 1, sink);
    plain_frame();
    sink += ((volatile char *)memory)[3];
}

/* Both at once make the compiler keep the caller's stack pointer in a slot. */
KEEP static void realigned_frame(void)
{
    _Alignas(128) volatile char aligned[128] = {1};
    volatile char *memory = alloca(sink);
    memory[0] = aligned[0];
    frame_with_alloca();
    sink += memory[0] + aligned[0];
}

int main(int argc, char **argv)
{
    int value = 0;
    MPI_Request before, during;
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 3; step++) {
        mpiprof_region_begin("step");
        mpiprof_region_begin("solve");
        realigned_frame();
        mpiprof_region_end();
        mpiprof_region_end();
    }
    mpiprof_region_end(); /* one too many does nothing */

    MPI_Irecv(&value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &before);
    MPI_Pcontrol(0);
    MPI_Irecv(&value, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &during);
    MPI_Send(&argc, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Wait(&before, MPI_STATUS_IGNORE);
    for (int i = 0; i < 5; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    MPI_Send(&argc, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Wait(&during, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
