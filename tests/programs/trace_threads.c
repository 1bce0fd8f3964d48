/* Two threads on each of two ranks exchange 20 messages. The main thread posts their last receive.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#define THREADS 2
#define EXCHANGES 19

struct worker {
    pthread_t thread;
    int peer, tag, last;
    MPI_Request request;
};

static pthread_barrier_t all_have_begun;

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0, received; i < EXCHANGES; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, worker->peer, worker->tag, &received, 1, MPI_INT, worker->peer,
                     worker->tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    /* A thread that ended early would hand its lane to the next. */
    pthread_barrier_wait(&all_have_begun);
    MPI_Send(&worker->tag, 1, MPI_INT, worker->peer, THREADS + worker->tag, MPI_COMM_WORLD);
    MPI_Wait(&worker->request, MPI_STATUS_IGNORE);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[THREADS];
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_barrier_init(&all_have_begun, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.peer = 1 - rank, .tag = i};
        MPI_Irecv(&workers[i].last, 1, MPI_INT, 1 - rank, THREADS + i, MPI_COMM_WORLD,
                  &workers[i].request);
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
