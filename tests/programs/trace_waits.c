/* Plants one delay of each kind, and prints what really happened, from the machine's own clock:
 * a JSON line {kind, line, seconds, cause} for each. All ranks must run on one machine. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DELAY_NS 200000000
#define MOST_RANKS 64

enum kind {
    LATE_SENDER,
    LATE_RECEIVER,
    BARRIER,
    NXN,
    BROADCAST,
    REDUCE,
    KINDS,
};
static const char *const names[KINDS] = {"late_sender", "late_receiver",  "wait_at_barrier",
                                         "wait_at_nxn", "late_broadcast", "early_reduce"};

static int rank, last;
static int lines[KINDS];
static double entered[KINDS];

#ifdef WALL_CLOCK_STEP_S
/* Linked with -rdynamic, this sets each Slurm node's wall clock so much ahead of the one before. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    long result = syscall(SYS_clock_gettime, clock, time);
    const char *node = getenv("SLURM_NODEID");
    if (clock == CLOCK_REALTIME && node != NULL) {
        time->tv_nsec += (long)(WALL_CLOCK_STEP_S * 1e9) * strtol(node, NULL, 10);
        time->tv_sec += time->tv_nsec / 1000000000;
        time->tv_nsec %= 1000000000;
    }
    return (int)result;
}
#endif

static void arrive(enum kind kind, int line)
{
    struct timespec now;
    if (rank == last)
        nanosleep(&(struct timespec){0, DELAY_NS}, NULL);
    lines[kind] = line;
    clock_gettime(CLOCK_MONOTONIC, &now);
    entered[kind] = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
#define PLANT(kind, call) (arrive(kind, __LINE__), (call))

static void synchronise(void)
{
    for (int i = 0; i < 4; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void plant_delays(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int in = 1, out = 0;
    synchronise();
    if (rank == 0)
        PLANT(LATE_SENDER, MPI_Recv(&out, 1, MPI_INT, last, 0, world, MPI_STATUS_IGNORE));
    else if (rank == last)
        PLANT(LATE_SENDER, MPI_Send(&in, 1, MPI_INT, 0, 0, world));
    synchronise();
    if (rank == 0)
        PLANT(LATE_RECEIVER, MPI_Ssend(&in, 1, MPI_INT, last, 0, world));
    else if (rank == last)
        PLANT(LATE_RECEIVER, MPI_Recv(&out, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE));
    synchronise();
    PLANT(BARRIER, MPI_Barrier(world));
    synchronise();
    PLANT(NXN, MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_SUM, world));
    synchronise();
    PLANT(BROADCAST, MPI_Bcast(&in, 1, MPI_INT, last, world));
    synchronise();
    PLANT(REDUCE, MPI_Reduce(&in, &out, 1, MPI_INT, MPI_SUM, 0, world));
    synchronise();
}

static void print_truth(enum kind kind, double all[][KINDS])
{
    int cause = last;
    for (int other = 0; other < last && (kind == BARRIER || kind == NXN || kind == REDUCE); other++)
        cause = all[other][kind] > all[cause][kind] ? other : cause;
    int waiters = kind == BARRIER || kind == NXN || kind == BROADCAST ? last + 1 : 1;
    double seconds = 0;
    for (int waiter = 0; waiter < waiters; waiter++)
        seconds += all[cause][kind] > all[waiter][kind] ? all[cause][kind] - all[waiter][kind] : 0;
    printf("{\"kind\": \"%s\", \"line\": %d, \"seconds\": %.6f, \"cause\": %d}\n", names[kind],
           lines[kind], seconds, cause);
}

int main(int argc, char **argv)
{
    static double all[MOST_RANKS][KINDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &last);
    if (last-- > MOST_RANKS)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    plant_delays();
    MPI_Gather(entered, KINDS, MPI_DOUBLE, all, KINDS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (enum kind kind = 0; rank == 0 && kind < KINDS; kind++)
        print_truth(kind, all);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
