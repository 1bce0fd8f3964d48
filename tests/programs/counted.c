/* counted THREADS MEBIBYTES [own-pmu]: waits until the collector counts it, then does a known
 * number of floating-point operations on each thread, holds that memory until the collector must
 * have seen it, and prints what it measured of itself as JSON. */
#define _GNU_SOURCE
#include <glob.h>
#include <linux/perf_event.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEPS 100000000L
#define THREAD_LIMIT 8
#define PATIENCE 6000

static pthread_barrier_t worked, seen;

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static glob_t state_files(const char *name)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/*/%s.*", getenv("MPIPROF_SCRATCH"), name);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    return files;
}

struct counters_head {
    uint32_t readings, shared, set_hash;
    char problem;
};

static struct counters_head read_counters_head(void)
{
    struct counters_head head = {0};
    glob_t files = state_files("counters");
    FILE *file = files.gl_pathc > 0 ? fopen(files.gl_pathv[0], "r") : NULL;
    if (file != NULL) {
        (void)!fread(&head, sizeof head, 1, file);
        fclose(file);
    }
    globfree(&files);
    return head;
}

/* The file is there before the counters are open. Only a reading shows that they are, or a problem
 * with the set that they never will be. */
static void wait_for_a_reading(void)
{
    uint32_t before = read_counters_head().readings;
    for (int turns = 0; turns < PATIENCE; turns++) {
        struct counters_head head = read_counters_head();
        if (head.readings > before || (head.set_hash == 0 && head.problem != '\0'))
            return;
        usleep(10000);
    }
}

/* A sum over one kind of the collector's state files; 0 while there are fewer than `ranks`. */
static uint64_t state_sum(const char *name, size_t ranks)
{
    glob_t files = state_files(name);
    uint64_t sum = 0;
    for (size_t i = 0; files.gl_pathc >= ranks && i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        for (int byte; file != NULL && (byte = getc(file)) != EOF;)
            sum = sum * 31 + byte;
        if (file != NULL)
            fclose(file);
    }
    globfree(&files);
    return sum;
}

/* Each visit of a probe changes its file. */
static void wait_for_visits(const char *name, int ranks, int visits)
{
    uint64_t last = state_sum(name, ranks);
    for (int turns = 0; visits > 0 && turns < PATIENCE; turns++) {
        usleep(10000);
        uint64_t now = state_sum(name, ranks);
        visits -= now != last;
        last = now;
    }
}

static void multiply_and_add(void)
{
    volatile double result = 1;
    double x = result;
    for (long i = 0; i < STEPS; i++)
        x = x * 0.999 + 0.5;
    result = x;
    (void)result;
}

static void *helper(void *unused)
{
    multiply_and_add();
    pthread_barrier_wait(&worked);
    pthread_barrier_wait(&seen);
    return unused;
}

static int open_own_counter(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .exclude_kernel = 1};
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
}

int main(int argc, char **argv)
{
    int threads = (int)strtol(argv[1], NULL, 10), rank, size, provided;
    size_t bytes = strtoul(argv[2], NULL, 10) << 20;
    int own_counter = argc > 3 ? open_own_counter() : -1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    wait_for_a_reading();
    double before = cpu_seconds();

    volatile char *memory = malloc(bytes + 1);
    for (size_t i = 0; i < bytes; i += 4096)
        memory[i] = 1;
    pthread_t helpers[THREAD_LIMIT];
    pthread_barrier_init(&worked, NULL, threads);
    pthread_barrier_init(&seen, NULL, threads);
    for (int i = 1; i < threads && i < THREAD_LIMIT; i++)
        pthread_create(&helpers[i], NULL, helper, NULL);
    multiply_and_add();
    pthread_barrier_wait(&worked);
    double worked_seconds = cpu_seconds() - before;
    wait_for_a_reading();
    MPI_Barrier(MPI_COMM_WORLD);
    wait_for_visits("placement", size, 2 * size);
    pthread_barrier_wait(&seen);
    for (int i = 1; i < threads && i < THREAD_LIMIT; i++)
        pthread_join(helpers[i], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    free((void *)memory);

    uint64_t own_count = 0;
    if (own_counter >= 0 && read(own_counter, &own_count, sizeof own_count) < 0)
        own_count = 0;
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"rank\":%d,\"flops\":%ld,\"worked_seconds\":%f,\"cpu_seconds\":%f,"
           "\"peak_bytes\":%ld,\"switches\":%ld,\"own_count\":%lu}\n",
           rank, 2 * STEPS * threads, worked_seconds, cpu_seconds(), usage.ru_maxrss * 1024,
           usage.ru_nvcsw + usage.ru_nivcsw, own_count);
    return 0;
}
