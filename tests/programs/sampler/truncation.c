/* Rank 0 ends three receives at once, of which the second is too short, in each way that MPI has.
 * It prints what came of each. Irecv and Start each get 8 x 2 x 8 bytes without an error. */
#include <stdbool.h>

#include "expect.h"

enum {
    RECEIVES = 3,
    FORMS = 4,
};

static int errors_raised;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    errors_raised++;
}

static int complete(int form, MPI_Request *requests, MPI_Status *statuses)
{
    int done, indices[RECEIVES];
    switch (form) {
    case 0:
        return MPI_Waitall(RECEIVES, requests, statuses);
    case 1:
        return MPI_Testall(RECEIVES, requests, &done, statuses);
    case 2:
        return MPI_Waitsome(RECEIVES, requests, &done, indices, statuses);
    default:
        return MPI_Testsome(RECEIVES, requests, &done, indices, statuses);
    }
}

static void receive(int form, bool is_persistent, MPI_Status *statuses)
{
    static char data[RECEIVES][8];
    MPI_Request requests[RECEIVES];
    for (int i = 0; i < RECEIVES; i++) {
        (is_persistent ? MPI_Recv_init : MPI_Irecv)(data[i], i == 1 ? 4 : 8, MPI_CHAR, 1, i,
                                                    MPI_COMM_WORLD, &requests[i]);
        if (is_persistent)
            MPI_Start(&requests[i]);
    }
    /* This message comes after the three, which have then all arrived. */
    MPI_Recv(NULL, 0, MPI_CHAR, 1, RECEIVES, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int class;
    MPI_Error_class(complete(form, requests, statuses), &class);
    printf("class %d, %d raised, freed %d\n", class, errors_raised,
           requests[1] == MPI_REQUEST_NULL);
    for (int i = 0; i < RECEIVES; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
    }
}

int main(int argc, char **argv)
{
    MPI_Errhandler handler;
    MPI_Status statuses[RECEIVES];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    for (int way = 0; way < 4 * FORMS; way++) {
        if (rank == 0) {
            receive(way / 4, way & 1, way & 2 ? statuses : MPI_STATUSES_IGNORE);
            continue;
        }
        for (int i = 0; i < RECEIVES; i++)
            MPI_Send("1234567", 8, MPI_CHAR, 0, i, MPI_COMM_WORLD);
        MPI_Ssend(NULL, 0, MPI_CHAR, 0, RECEIVES, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
