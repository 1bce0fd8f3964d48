/* timed_share SECONDS WORK_MICROSECONDS: rank r computes (1 + r % 2) units of work between
 * MPI_Allreduce calls. Each rank prints its own measurement: rank, MPI share, and nanoseconds an
 * iteration. With no work it is a tight loop, and reads no clock around the call. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ITERATIONS_PER_CHECK 64

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Returns the instant at which it stopped. */
static double compute(double seconds)
{
    double time = now(), until = time + seconds;
    while (time < until)
        time = now();
    return time;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    MPI_Init(&argc, &argv);
    double started = now(), inside = 0, seconds = strtod(argv[1], NULL);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double work = strtod(argv[2], NULL) / 1e6 * (1 + rank % 2);
    long iterations = 0;
    for (int done = 0; !done; iterations++) {
        int late =
            (work > 0 || iterations % ITERATIONS_PER_CHECK == 0) && now() > started + seconds;
        double entered = work > 0 ? compute(work) : 0;
        MPI_Allreduce(&late, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        inside += work > 0 ? now() - entered : 0;
    }
    double total = now() - started;
    MPI_Finalize();
    printf("%d %.4f %.1f\n", rank, inside / total, total * 1e9 / (double)iterations);
    return EXIT_SUCCESS;
}
