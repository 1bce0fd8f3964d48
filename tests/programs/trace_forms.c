/* Two ranks end receives in every way that MPI has. Rank 1 sends, and a message's tag says how rank
 * 0 ends it. */
#include <mpi.h>
#include <stdlib.h>

enum tag {
    WAIT = 1,
    WAITALL,
    WAITANY,
    WAITSOME,
    TEST,
    TESTALL,
    TESTANY,
    TESTSOME,
    PERSISTENT,
    CLAIMED,
    WILDCARD,
    NEVER_SENT,
    REVERSED,
};

#define FAILED_POLLS 5000

static double data[2][3];

/* Ends one request of the two, both, or none. */
static void end_some(enum tag tag, MPI_Request requests[2])
{
    int flag, indices[2];
    MPI_Status statuses[2];
    MPI_Request *open = &requests[requests[1] != MPI_REQUEST_NULL];
    if (tag == WAIT)
        MPI_Wait(open, MPI_STATUS_IGNORE);
    else if (tag == WAITALL)
        MPI_Waitall(2, requests, statuses);
    else if (tag == WAITANY)
        MPI_Waitany(2, requests, indices, MPI_STATUS_IGNORE);
    else if (tag == WAITSOME)
        MPI_Waitsome(2, requests, &flag, indices, statuses);
    else if (tag == TEST)
        MPI_Test(open, &flag, MPI_STATUS_IGNORE);
    else if (tag == TESTALL)
        MPI_Testall(2, requests, &flag, statuses);
    else if (tag == TESTANY)
        MPI_Testany(2, requests, indices, &flag, MPI_STATUS_IGNORE);
    else
        MPI_Testsome(2, requests, &flag, indices, statuses);
}

static void receive_pairs(void)
{
    MPI_Request requests[2];
    for (enum tag tag = WAIT; tag <= TESTSOME; tag++) {
        for (int i = 0; i < 2; i++)
            MPI_Irecv(data[i], 3, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD, &requests[i]);
        while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL)
            end_some(tag, requests);
    }
}

static void receive_in_other_ways(void)
{
    MPI_Request request;
    MPI_Recv_init(data, 3, MPI_DOUBLE, 1, PERSISTENT, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);

    MPI_Message message;
    MPI_Mprobe(1, CLAIMED, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 3, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
    MPI_Mprobe(1, CLAIMED, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(data, 3, MPI_DOUBLE, &message, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(data[0], 3, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Recv(data[1], 3, MPI_DOUBLE, 1, WILDCARD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(data, 3, MPI_DOUBLE, 1, NEVER_SENT, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0, flag; i < FAILED_POLLS; i++)
        MPI_Iprobe(1, NEVER_SENT, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

/* The two messages of a tag have one item and two. */
__attribute__((noinline)) static void send_pair(enum tag tag)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++)
        MPI_Isend(data[i], 1 + i, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(2, requests, statuses);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        receive_pairs();
        receive_in_other_ways();
    }
    for (enum tag tag = WAIT; rank == 1 && tag <= WILDCARD; tag++)
        send_pair(tag);

    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "=1+1,\"'\033[31m");
    MPI_Sendrecv(data[0], 1, MPI_DOUBLE, rank, REVERSED, data[1], 1, MPI_DOUBLE, rank, REVERSED,
                 reversed, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 1, MPI_DOUBLE, 0, reversed);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
