/* Things that programs do and preloaded profilers have broken. argv[1] names one. Each checks its
 * own result, and makes 10 barriers in all. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static const char *argument;

static void barriers(int count)
{
    while (count-- > 0)
        MPI_Barrier(MPI_COMM_WORLD);
}

static int entries_of(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    REQUIRE(folder != NULL);
    while (readdir(folder) != NULL)
        count++;
    closedir(folder);
    return count;
}

/* Prints all that a profiler might disturb, to be compared with a run without it. */
static void state(void)
{
    barriers(10);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG && rank == 0; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d: default %d ignored %d blocked %d\n", number, action.sa_handler == SIG_DFL,
               action.sa_handler == SIG_IGN, sigismember(&mask, number));
    }
    if (rank == 0)
        printf("threads %d descriptors %d\n", entries_of("/proc/self/task"),
               entries_of("/proc/self/fd"));
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void interruptions(void)
{
    enum {
        LARGE = 64 << 20
    };
    char *large = malloc(LARGE);
    REQUIRE(large != NULL);
    for (int i = 0; i < 10; i++) {
        memset(large, i, LARGE);
        REQUIRE(poll(NULL, 0, 5) == 0 && nanosleep(&(struct timespec){0, 5000000}, NULL) == 0);
        pid_t child = fork();
        if (child == 0)
            _exit(large[LARGE - 1] != i);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
        barriers(1);
    }
    free(large);
}

static void children(void)
{
    barriers(5);
    pid_t child = fork();
    if (child == 0) {
        MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(system("cat /dev/null; true") == 0);
    FILE *pipe = popen("echo 5 | cat", "r");
    REQUIRE(pipe != NULL && fgetc(pipe) == '5' && pclose(pipe) == 0);
    barriers(5);
}

/* Takes over every free descriptor number, then makes the profiler's tables grow. */
static void descriptors(void)
{
    int fd = open(argument, O_WRONLY | O_CREAT | O_APPEND, 0600), last = fd;
    while (last < 200)
        last = dup(fd);
    for (int i = 0; i < 600; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_free(&copy);
    }
    barriers(10);
    struct stat status;
    REQUIRE(fstat(fd, &status) == 0 && status.st_size == 0 && fcntl(last, F_GETFD) == 0);
}

static jmp_buf escape;

static void jump(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(escape, 1);
}

__attribute__((noinline)) static int fail_deep_down(void)
{
    char data[512] = "";
    return MPI_Send(data, 1, MPI_CHAR, -77, 0, MPI_COMM_WORLD) + data[0];
}

/* The array covers the frames that the jump left, and does not overwrite them. */
__attribute__((noinline)) static void barriers_below_an_array(int count)
{
    char work[1 << 16];
    barriers(count);
    __asm__("" : : "r"(work) : "memory");
}

static void long_jump(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (setjmp(escape) == 0)
        MPI_Send(NULL, 0, MPI_INT, -77, 0, MPI_COMM_WORLD);
    barriers(5);
    if (setjmp(escape) == 0)
        fail_deep_down();
    barriers_below_an_array(5);
}

/* More communicators, and call stacks, than the tables hold. */
__attribute__((noinline)) static int descend(unsigned path, int depth)
{
    static int data;
    volatile int result;
    if (depth == 0)
        result = MPI_Bcast(&data, 1, MPI_INT, 0, MPI_COMM_SELF);
    else if (path & 1)
        result = descend(path >> 1, depth - 1) + 1;
    else
        result = descend(path >> 1, depth - 1) + data;
    return result;
}

static void overflow(void)
{
    for (unsigned path = 0; path < 10000; path++)
        descend(path, 14);
    for (int i = 0; i < 1500; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Allreduce(MPI_IN_PLACE, &i, 1, MPI_INT, MPI_MAX, copy);
        MPI_Comm_free(&copy);
    }
    barriers(10);
}

static void spawn(void)
{
    MPI_Comm inter;
    char *arguments[] = {"spawn", (char *)argument, NULL};
    MPI_Comm_get_parent(&inter);
    if (inter == MPI_COMM_NULL) {
        MPI_Comm_spawn(argument, arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
        for (int child = 0; child < 2; child++)
            MPI_Send(&size, 1, MPI_INT, child, 0, inter);
    } else {
        MPI_Recv(&size, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&inter);
    barriers(10);
}

/* Rank 0 waits for rank 1 on a reversed communicator, and rank 1 for rank 0 in MPI_Wait. */
static void deadlock(void)
{
    MPI_Comm reversed;
    MPI_Request request;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    barriers(10);
    if (rank == 1) {
        MPI_Irecv(&size, 1, MPI_INT, 1, 0, reversed, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        FILE *file = fopen(argument, "w");
        REQUIRE(file != NULL && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0);
        MPI_Recv(&size, 1, MPI_INT, 0, 0, reversed, MPI_STATUS_IGNORE);
    }
}

/* Frees a receive without waiting for it, after a cancel if there is an argument. */
static void abandon(void)
{
    static int value;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    if (argument != NULL)
        MPI_Cancel(&request);
    else
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Request_free(&request);
    barriers(10);
}

enum {
    LEFT_OVER = 20
};

static int finish_left_over(MPI_Comm comm, int key, void *requests, void *state)
{
    (void)comm, (void)key, (void)state;
    int index, flag = 0;
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    while (!flag)
        MPI_Testany(LEFT_OVER, requests, &index, &flag, MPI_STATUS_IGNORE);
    return MPI_Waitall(LEFT_OVER, requests, (MPI_Status[LEFT_OVER]){0});
}

/* As libraries do that clean up when their communicator goes. Receives 1,000 x 20 x 4 bytes. */
static void callback(void)
{
    int key, values[LEFT_OVER][2];
    MPI_Request requests[LEFT_OVER];
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish_left_over, &key, NULL);
    for (int round = 0; round < 1000; round++) {
        for (int i = 0; i < LEFT_OVER; i++) {
            MPI_Irecv(values[i], 2, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &requests[i]);
            MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        }
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_set_attr(copy, key, requests);
        MPI_Comm_free(&copy);
    }
    barriers(10);
}

static int exchange_in_query(void *state, MPI_Status *status)
{
    static char data[2][500];
    MPI_Request requests[2];
    (void)state, (void)status;
    MPI_Irecv(data[0], 500, MPI_CHAR, 0, 1, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(data[1], 500, MPI_CHAR, 0, 1, MPI_COMM_SELF, &requests[1]);
    return MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

static int free_nothing(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int is_complete)
{
    (void)is_complete;
    return free_nothing(state);
}

/* A callback is given the handle of a receive of 4 bytes that the same MPI_Waitall has freed. */
static void reuse_in_wait(void)
{
    MPI_Request requests[2];
    MPI_Irecv(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Grequest_start(exchange_in_query, free_nothing, cancel_nothing, NULL, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
    barriers(10);
}

static void set_up_in_pause(void)
{
    MPI_Request requests[2];
    MPI_Pcontrol(0);
    MPI_Recv_init(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Send_init(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Pcontrol(1);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
    barriers(10);
}

static int jump_from_query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    longjmp(escape, 1);
}

static void jump_from_wait(void)
{
    static int value;
    static MPI_Request requests[2];
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Grequest_start(jump_from_query, NULL, NULL, NULL, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    if (setjmp(escape) == 0) {
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        REQUIRE(!"MPI_Waitall returned");
    }
    barriers(10);
}

/* More handles than a thread remembers. */
static void churn(void)
{
    enum {
        COMMS = 5000
    };
    static MPI_Comm comms[COMMS];
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
    for (int i = 0; i < 2 * COMMS; i++)
        MPI_Bcast(&size, 1, MPI_INT, 0, comms[i % COMMS]);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    barriers(10);
}

static void plugin(void)
{
    void *module = dlopen(argument, RTLD_NOW);
    REQUIRE(module != NULL);
    ((void (*)(void))dlsym(module, "barriers"))();
}

static __attribute__((noinline)) int call_through(int (*barrier)(MPI_Comm), MPI_Comm comm)
{
    return barrier(comm) + 1;
}

/* Calls from memory that is in no file, as a just-in-time compiler's code does. */
static void made_code(void)
{
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    __typeof__(call_through) *copy = memcpy(page + 256L * rank, (void *)call_through, 128);
    __builtin___clear_cache(page, page + 4096);
    for (int i = 0; i < 10; i++)
        copy(MPI_Barrier, MPI_COMM_WORLD);
}

/* Starts persistent requests that move nothing, or with an argument one of an extension's. */
static void start_unusual(void)
{
    MPI_Request requests[2];
    MPI_Send_init(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Recv_init(&size, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &requests[1]);
#if OMPI_MAJOR_VERSION == 4
    if (argument != NULL)
        MPIX_Bcast_init(&size, 1, MPI_INT, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
#endif
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void plain(void)
{
    barriers(10);
}

int main(int argc, char **argv)
{
#define HAZARD(name)                                                                               \
    {                                                                                              \
#name, name                                                                                \
    }
    const struct {
        const char *name;
        void (*run)(void);
    } hazards[] = {
        HAZARD(state),     HAZARD(interruptions),  HAZARD(children),      HAZARD(descriptors),
        HAZARD(long_jump), HAZARD(overflow),       HAZARD(spawn),         HAZARD(deadlock),
        HAZARD(plugin),    HAZARD(abandon),        HAZARD(churn),         HAZARD(plain),
        HAZARD(callback),  HAZARD(jump_from_wait), HAZARD(reuse_in_wait), HAZARD(set_up_in_pause),
        HAZARD(made_code), HAZARD(start_unusual),  {"forked", plain}};
    /* The process that the launcher started only waits, and its child is the rank. */
    int status;
    if (strcmp(argv[1], "forked") == 0 && fork() != 0)
        return wait(&status) < 0 || status != 0;
    if (argc > 2 && strcmp(argv[2], "threaded") == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &status);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    argument = argv[2];
    for (size_t i = 0; i < sizeof hazards / sizeof *hazards; i++) {
        if (strcmp(argv[1], hazards[i].name) == 0)
            hazards[i].run();
    }
    MPI_Finalize();
    return 0;
}
