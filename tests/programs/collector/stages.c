/* stages FOLDER hang|late|churn|poll|move: makes 100 barriers, and then
 *   hang   deadlocks in a ring of MPI_Recv
 *   late   does so inside "FOLDER/late library.so", which it loads only then
 *   poll   does so with MPI_Irecv and MPI_Test, but rank 0 sleeps outside MPI
 *   move   goes on with barriers until it is killed
 *   churn  twice starts and ends 20 threads, then makes FOLDER/waits.N and waits for FOLDER/go.N
 * Each rank first appends its process id to FOLDER/pids. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *folder;
static int rank, size;

static void note(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "a");
    if (file == NULL)
        exit(EXIT_FAILURE);
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
}

static void *live_briefly(void *unused)
{
    usleep(20000);
    return unused;
}

static void churn(int round)
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, live_briefly, NULL) == 0)
            pthread_join(thread, NULL);
    }
    char name[4096];
    snprintf(name, sizeof name, "waits.%d", round);
    note(name);
    snprintf(name, sizeof name, "%s/go.%d", folder, round);
    while (access(name, F_OK) != 0)
        usleep(100000);
}

static void poll_for_ever(void)
{
    int never, done = 0;
    MPI_Request request;
    while (rank == 0)
        pause();
    MPI_Irecv(&never, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void hang_in_library(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/late library.so", folder);
    void *library = dlopen(path, RTLD_NOW);
    if (library == NULL)
        exit(EXIT_FAILURE);
    ((int (*)(int))dlsym(library, "hang"))((rank + 1) % size);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    folder = argv[1];
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    note("pids");

    int never;
    if (strcmp(argv[2], "hang") == 0)
        MPI_Recv(&never, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(argv[2], "late") == 0)
        hang_in_library();
    if (strcmp(argv[2], "poll") == 0)
        poll_for_ever();
    while (strcmp(argv[2], "move") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 1; round <= 2; round++)
        churn(round);
    return MPI_Finalize();
}
