/* Prints "FAMILY NANOSECONDS" for a call of each family, on one rank that talks to itself, so that
 * no other process adds noise. The figure is the median over many short batches.
 *
 *   calls [--threads | --rival] [FAMILY...]
 *
 * --threads asks for MPI_THREAD_MULTIPLE. With --rival a second thread also exchanges messages all
 * the time, on a communicator of its own. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WINDOW 16
#define PENDING 64
#define PATH_LEVELS 8
#define BATCHES 41
#define CALLS_A_BATCH 8000

static _Thread_local double data[WINDOW][8], landing[WINDOW][8];
static atomic_bool is_finished;
static MPI_Request pending[PENDING];
static MPI_Datatype strided;
static MPI_Comm part;
static MPI_Win window;

/* Each returns how many MPI calls it made. */
static int null_send(void)
{
    MPI_Send(data, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return 1;
}

/* Each bit of `path` chooses one of two call sites, so that no stack is a recent one. */
__attribute__((noinline)) static int send_by_path(unsigned path, int levels)
{
    volatile int calls;
    if (levels == 0)
        calls = null_send();
    else if (path & 1)
        calls = send_by_path(path >> 1, levels - 1);
    else
        calls = send_by_path(path >> 1, levels - 1) & 1;
    return calls;
}

static int many_stacks(void)
{
    static unsigned path;
    return send_by_path(path++, PATH_LEVELS);
}

static int failed_probe(void)
{
    int found;
    MPI_Iprobe(0, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return 1;
}

static int failed_test(int requests)
{
    int index, found;
    MPI_Testany(requests, pending, &index, &found, MPI_STATUS_IGNORE);
    return 1;
}

static int testany_1(void)
{
    return failed_test(1);
}

static int testany_64(void)
{
    return failed_test(PENDING);
}

static int exchange(MPI_Comm comm)
{
    MPI_Request request;
    MPI_Irecv(landing, 8, MPI_DOUBLE, 0, 0, comm, &request);
    MPI_Send(data, 8, MPI_DOUBLE, 0, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 3;
}

static int irecv_send_wait(void)
{
    return exchange(MPI_COMM_WORLD);
}

static int subcommunicator(void)
{
    return exchange(part);
}

static int waitall_window(void)
{
    MPI_Request requests[2 * WINDOW];
    for (int i = 0; i < WINDOW; i++)
        MPI_Irecv(landing[i], 8, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < WINDOW; i++)
        MPI_Isend(data[i], 8, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, &requests[WINDOW + i]);
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    return 2 * WINDOW + 1;
}

static int derived_type(void)
{
    MPI_Sendrecv(data, 1, strided, 0, 0, landing, 1, strided, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return 1;
}

static int allreduce(void)
{
    MPI_Allreduce(data, landing, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return 1;
}

static int alltoallv(void)
{
    const int count = 8, offset = 0;
    MPI_Alltoallv(data, &count, &offset, MPI_DOUBLE, landing, &count, &offset, MPI_DOUBLE,
                  MPI_COMM_WORLD);
    return 1;
}

static int put_flush(void)
{
    MPI_Put(data, 8, MPI_DOUBLE, 0, 0, 8, MPI_DOUBLE, window);
    MPI_Win_flush(0, window);
    return 2;
}

static void *rival(void *comm)
{
    while (!is_finished)
        exchange(*(MPI_Comm *)comm);
    return NULL;
}

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Under `depth` more frames, so that a tool that takes stacks finds ten. */
__attribute__((noinline)) static double time_batch(int (*family)(void), int depth)
{
    if (depth > 0) {
        volatile double result = time_batch(family, depth - 1);
        return result;
    }
    int calls = 0;
    double start = now_ns();
    while (calls < CALLS_A_BATCH)
        calls += family();
    return (now_ns() - start) / calls;
}

static void measure(const char *name, int (*family)(void))
{
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        times[i] = time_batch(family, 10);
        /* A tracer may empty its buffers, so that no event is dropped. */
        if (getenv("BENCH_PAUSE") != NULL)
            nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    printf("%s %.2f\n", name, times[BATCHES / 2]);
}

static void set_up(void)
{
    void *memory;
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &part);
    MPI_Win_allocate(sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    MPI_Comm idle;
    MPI_Comm_dup(MPI_COMM_WORLD, &idle);
    for (int i = 0; i < PENDING; i++)
        MPI_Irecv(landing, 1, MPI_DOUBLE, 0, i, idle, &pending[i]);
}

static void tear_down(void)
{
    for (int i = 0; i < PENDING; i++)
        MPI_Cancel(&pending[i]);
    MPI_Waitall(PENDING, pending, MPI_STATUSES_IGNORE);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Type_free(&strided);
}

int main(int argc, char **argv)
{
#define FAMILY(name)                                                                               \
    {                                                                                              \
#name, name                                                                                \
    }
    const struct {
        const char *name;
        int (*call)(void);
    } families[] = {FAMILY(null_send),    FAMILY(failed_probe),    FAMILY(testany_1),
                    FAMILY(testany_64),   FAMILY(irecv_send_wait), FAMILY(waitall_window),
                    FAMILY(derived_type), FAMILY(subcommunicator), FAMILY(allreduce),
                    FAMILY(alltoallv),    FAMILY(put_flush),       FAMILY(many_stacks)};
    int has_rival = argc > 1 && strcmp(argv[1], "--rival") == 0, provided;
    int threads = has_rival || (argc > 1 && strcmp(argv[1], "--threads") == 0);
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    set_up();
    pthread_t second;
    if (has_rival)
        pthread_create(&second, NULL, rival, &part);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        int wanted = argc == 1 + threads;
        for (int j = 1 + threads; j < argc; j++)
            wanted |= strcmp(argv[j], families[i].name) == 0;
        if (wanted)
            measure(families[i].name, families[i].call);
    }
    is_finished = 1;
    if (has_rival)
        pthread_join(second, NULL);
    tear_down();
    MPI_Finalize();
    return 0;
}
