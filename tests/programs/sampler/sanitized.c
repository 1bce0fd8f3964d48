/* For the sanitizers: waits for ever more requests at once, and with an argument then lets two
 * threads race. With OWN_OPTIONS it has default options for AddressSanitizer. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#define MOST_REQUESTS 512

static volatile int contested;
static int has_contested; /* relaxed, so it orders nothing */

#ifdef OWN_OPTIONS
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

static void *contest(void *unused)
{
    contested++;
    __atomic_store_n(&has_contested, 1, __ATOMIC_RELAXED);
    return unused;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Request requests[MOST_REQUESTS];
    for (int count = 2; count <= MOST_REQUESTS; count *= 4) {
        for (int i = 0; i < count; i++)
            MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
        for (int i = 0; i < count; i++)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    pthread_t thread;
    if (argc > 1 && pthread_create(&thread, NULL, contest, NULL) == 0) {
        while (!__atomic_load_n(&has_contested, __ATOMIC_RELAXED))
            sched_yield();
        contest(NULL);
        pthread_join(thread, NULL);
    }
    puts("done");
    fflush(stdout);
    return MPI_Finalize();
}
