/* trace_ring STEPS [PAUSE_US [FILE]]: a ring exchange of three calls a step, with a pause after
 * each. With FILE, each rank then appends its process id to it and hangs in an MPI call. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An attribute's callback runs inside MPI_Comm_dup, so the rank is surely in that call. */
static int hang(MPI_Comm comm, int key, void *path, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)value, (void)copy, (void)copied;
    FILE *file = fopen(path, "a");
    if (file != NULL && fprintf(file, "%d\n", (int)getpid()) > 0 && fclose(file) == 0)
        sleep(600);
    exit(EXIT_FAILURE);
}

static void hang_in_a_call(char *path)
{
    int key;
    MPI_Comm copy;
    MPI_Comm_create_keyval(hang, MPI_COMM_NULL_DELETE_FN, &key, path);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long steps = strtol(argv[1], NULL, 10), pause = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    const int before = (rank + size - 1) % size;
    for (long step = 0, received; step < steps; step++) {
        MPI_Request request;
        MPI_Irecv(&received, 1, MPI_LONG, before, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&step, 1, MPI_LONG, (rank + 1) % size, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (pause > 0)
            usleep(pause);
    }
    if (argc > 3)
        hang_in_a_call(argv[3]);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
