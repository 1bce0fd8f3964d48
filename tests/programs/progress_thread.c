/* One thread waits for a message throughout, while the main one computes. */
#include <mpi.h>
#include <pthread.h>

#include "await_collector.h"
#include "hot_work.h"

static void *await_the_end(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv)
{
    int provided;
    double spent = 0;
    pthread_t listener;
    await_collector();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    if (pthread_create(&listener, NULL, await_the_end, NULL) != 0)
        return 1;
    HOT_WORK(2, spent);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    pthread_join(listener, NULL);
    return MPI_Finalize() + (spent == 0);
}
