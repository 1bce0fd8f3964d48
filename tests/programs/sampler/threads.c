/* 200 short threads make 1,000 calls each while one thread polls. Then some threads complete
 * receives that others posted, as fast as MPI can reuse the handles. With a second argument, a
 * crowd of threads follows. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "expect.h"

#define WORKERS 4
#define HANDOVERS 2000
#define CROWD 520

static atomic_int finished;

static void *poll_until_finished(void *unused)
{
    for (int found; !finished; usleep(50))
        CALL(MPI_Iprobe, 0, 999, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return unused;
}

static void *send_to_nobody(void *unused)
{
    for (int i = 0; i < 1000; i++)
        CALL(MPI_Ssend, NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return unused;
}

static struct worker {
    int tag;
    char landing[64];
    MPI_Request request;
    sem_t posted, completed;
} workers[WORKERS];

static void *post(void *argument)
{
    struct worker *worker = argument;
    static const char data[64];
    for (int i = 0; i < HANDOVERS; i++) {
        MPI_Request send;
        int bytes = 1 + worker->tag;
        MOVE(0, bytes, MPI_Irecv, worker->landing, 64, MPI_BYTE, MPI_ANY_SOURCE, worker->tag,
             MPI_COMM_WORLD, &worker->request);
        SEND(0, bytes, MPI_Isend, data, bytes, MPI_BYTE, 0, worker->tag, MPI_COMM_WORLD, &send);
        sem_post(&worker->posted);
        CALL(MPI_Wait, &send, MPI_STATUS_IGNORE);
        sem_wait(&worker->completed);
    }
    return NULL;
}

static void *complete(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0; i < HANDOVERS; i++) {
        sem_wait(&worker->posted);
        CALL(MPI_Wait, &worker->request, MPI_STATUS_IGNORE);
        sem_post(&worker->completed);
    }
    return NULL;
}

static MPI_Comm doomed_comm;
static MPI_Datatype doomed_type;

static void *send_with_doomed_handles(void *unused)
{
    /* The size of a datatype that is gone cannot be asked for, so this one has none. */
    SEND(0, 0, MPI_Ssend, NULL, 1, doomed_type, 0, 0, doomed_comm);
    return unused;
}

/* MPI lets a call that is under way finish after its handles were freed. */
static void free_during_a_call(void)
{
    pthread_t sender;
    MPI_Message message;
    CALL(MPI_Comm_dup, MPI_COMM_WORLD, &doomed_comm);
    CALL(MPI_Type_contiguous, 0, MPI_INT, &doomed_type);
    CALL(MPI_Type_commit, &doomed_type);
    MPI_Comm comm = doomed_comm;
    MPI_Datatype type = doomed_type;
    pthread_create(&sender, NULL, send_with_doomed_handles, NULL);
    CALL(MPI_Mprobe, 0, 0, comm, &message, MPI_STATUS_IGNORE);
    CALL(MPI_Type_free, &type);
    CALL(MPI_Comm_free, &comm);
    CALL(MPI_Mrecv, NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    pthread_join(sender, NULL);
}

static void join(pthread_t *threads, int count)
{
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static pthread_barrier_t all_alive;

static void *call_and_stay(void *unused)
{
    CALL(MPI_Rsend, NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    pthread_barrier_wait(&all_alive);
    return unused;
}

/* More threads at once than there are lanes. */
static void crowd(void)
{
    static pthread_t threads[CROWD];
    pthread_barrier_init(&all_alive, NULL, CROWD);
    for (int i = 0; i < CROWD; i++)
        REQUIRE(pthread_create(&threads[i], NULL, call_and_stay, NULL) == 0);
    join(threads, CROWD);
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    expect_start(argv[1]);
    expect_call("MPI_Init_thread", 0, 0);
    REQUIRE(level == MPI_THREAD_MULTIPLE);
    pthread_t poller, threads[2 * WORKERS];
    pthread_create(&poller, NULL, poll_until_finished, NULL);
    for (int started = 0; started < 200; started += 2 * WORKERS) {
        for (int i = 0; i < 2 * WORKERS; i++)
            pthread_create(&threads[i], NULL, send_to_nobody, NULL);
        join(threads, 2 * WORKERS);
    }
    for (int i = 0; i < WORKERS; i++) {
        workers[i].tag = i;
        sem_init(&workers[i].posted, 0, 0);
        sem_init(&workers[i].completed, 0, 0);
        pthread_create(&threads[i], NULL, post, &workers[i]);
        pthread_create(&threads[WORKERS + i], NULL, complete, &workers[i]);
    }
    join(threads, 2 * WORKERS);
    finished = 1;
    join(&poller, 1);
    free_during_a_call();
    if (argc > 2)
        crowd();
    expect_call("MPI_Finalize", 0, 0);
    MPI_Finalize();
    return 0;
}
