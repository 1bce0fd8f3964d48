/* Prints the milliseconds that a rank spends outside its work, and its peak memory.
 * argv[1] is how many messages it sends to itself in between, so that tables and buffers fill. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    /* Set just before exec, so that a preload's own start counts. */
    const char *started = getenv("STARTED");
    MPI_Init(&argc, &argv);
    double start_ms = now_ms() - (started != NULL ? strtod(started, NULL) * 1e3 : 0);
    for (long i = strtol(argv[1], NULL, 10), sent = 0, received; i > 0; i--)
        MPI_Sendrecv(&sent, 1, MPI_LONG, 0, 0, &received, 1, MPI_LONG, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    double before_end = now_ms();
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("start_and_end_ms %.3f\npeak_memory_MB %.3f\n", start_ms + now_ms() - before_end,
           (double)usage.ru_maxrss / 1024);
    return 0;
}
