/* Spends known shares of CPU time in a few functions, and prints them as JSON, a line a rank.
 * Rank 0 does more, so the others wait inside MPI.
 *
 *   hot_shares ROUNDS [LIBRARY]     LIBRARY is hot_library.c, loaded halfway */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "await_collector.h"
#include "hot_work.h"

#define KEEP_FRAME __attribute__((noipa))

static struct {
    double heavy, light, inlined, library, first_rank, outside;
} spent;

static KEEP_FRAME void heavy(void)
{
    HOT_WORK(0.05, spent.heavy); /* the hottest line */
}

static KEEP_FRAME void light(void)
{
    HOT_WORK(0.02, spent.light);
}

static KEEP_FRAME void solve(void)
{
    heavy();
    light();
    inlined_from_header(0.03, &spent.inlined);
}

static KEEP_FRAME void only_on_first_rank(void)
{
    HOT_WORK(0.04, spent.first_rank);
}

static KEEP_FRAME void before_init(void)
{
    HOT_WORK(0.2, spent.outside);
}

static KEEP_FRAME void after_finalize(void)
{
    HOT_WORK(0.05, spent.outside);
}

static void work_in_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*work)(double *) =
        library != NULL ? (void (*)(double *))dlsym(library, "in_library") : NULL;
    if (work == NULL)
        abort();
    work(&spent.library);
    dlclose(library);
}

int main(int argc, char **argv)
{
    int rank;
    await_collector();
    before_init();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long rounds = strtol(argv[1], NULL, 10);
    for (long round = 0; round < rounds; round++) {
        solve();
        if (rank == 0)
            only_on_first_rank();
        if (argc > 2 && round == rounds / 2)
            work_in_library(argv[2]);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    after_finalize();
    printf("{\"heavy\": %f, \"light\": %f, \"inlined_from_header\": %f, \"in_library\": %f, "
           "\"only_on_first_rank\": %f, \"outside\": %f}\n",
           spent.heavy, spent.light, spent.inlined, spent.library, spent.first_rank, spent.outside);
    return 0;
}
