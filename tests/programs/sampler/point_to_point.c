/* Every kind of point-to-point call, on 3 ranks. Each rank sends to the next around a ring. */
#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static char out[4096], in[4096];
static int next, previous;

/* Receives are posted far larger than what arrives, and with wildcards. */
static MPI_Request post(int arrives, MPI_Comm comm)
{
    MPI_Request request;
    MOVE(0, arrives, MPI_Irecv, in, 1000, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    return request;
}

static void send_modes(void)
{
    static char attached[1 << 16];
    void *detached;
    int detached_size;
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Request requests[12];
    for (int i = 0; i < 8; i++)
        requests[i] = post(8 * (i + 1), WORLD);
    CALL(MPI_Barrier, WORLD);
    SEND(next, 8, MPI_Send, out, 1, MPI_DOUBLE, next, 1, WORLD);
    SEND(next, 16, MPI_Ssend, out, 4, MPI_INT, next, 2, WORLD);
    SEND(next, 24, MPI_Bsend, out, 24, MPI_CHAR, next, 3, WORLD);
    SEND(next, 32, MPI_Rsend, out, 4, MPI_DOUBLE, next, 4, WORLD);
    SEND(next, 40, MPI_Isend, out, 5, MPI_DOUBLE, next, 5, WORLD, &requests[8]);
    SEND(next, 48, MPI_Issend, out, 6, MPI_DOUBLE, next, 6, WORLD, &requests[9]);
    SEND(next, 56, MPI_Ibsend, out, 7, MPI_DOUBLE, next, 7, WORLD, &requests[10]);
    SEND(next, 64, MPI_Irsend, out, 8, MPI_DOUBLE, next, 8, WORLD, &requests[11]);
    CALL(MPI_Waitall, 12, requests, MPI_STATUSES_IGNORE);
    CALL(MPI_Buffer_detach, &detached, &detached_size);
}

static void null_peers(void)
{
    MPI_Request requests[2];
    CALL(MPI_Send, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    CALL(MPI_Recv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
    CALL(MPI_Isend, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    CALL(MPI_Irecv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(MPI_Sendrecv, out, 9, MPI_INT, MPI_PROC_NULL, 0, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD,
         IGNORE);
    MPI_Message message;
    CALL(MPI_Mprobe, MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
    CALL(MPI_Mrecv, in, 9, MPI_INT, &message, IGNORE);
}

static void complete(int form, MPI_Request *request)
{
    MPI_Request requests[12];
    int done = 0, index, indices[12];
    for (int i = 0; i < 12; i++)
        requests[i] = i == 10 ? *request : MPI_REQUEST_NULL;
    if (form == 0)
        CALL(MPI_Wait, request, IGNORE);
    if (form == 1)
        CALL(MPI_Waitany, 12, requests, &index, IGNORE);
    if (form == 2)
        CALL(MPI_Waitsome, 12, requests, &done, indices, MPI_STATUSES_IGNORE);
    while (form == 3 && !done)
        CALL(MPI_Test, request, &done, IGNORE);
    while (form == 4 && !done)
        CALL(MPI_Testany, 12, requests, &index, &done, IGNORE);
    while (form == 5 && !done)
        CALL(MPI_Testall, 12, requests, &done, MPI_STATUSES_IGNORE);
    while (form == 6 && !done)
        CALL(MPI_Testsome, 12, requests, &done, indices, MPI_STATUSES_IGNORE);
}

static void completions(void)
{
    for (int form = 0; form < 7; form++) {
        MPI_Request request = post(12 + form, WORLD);
        SEND(next, 12 + form, MPI_Send, out, 12 + form, MPI_BYTE, next, form, WORLD);
        complete(form, &request);
    }
    /* The program's own status is filled in as ever. */
    MPI_Status status;
    MPI_Request request = post(3, WORLD);
    SEND(next, 3, MPI_Send, out, 3, MPI_BYTE, next, 77, WORLD);
    CALL(MPI_Wait, &request, &status);
    REQUIRE(status.MPI_SOURCE == previous && status.MPI_TAG == 77);
}

/* Finished sends may all share one handle; that many receives overflow any small table. */
static void many_requests(void)
{
    enum {
        MANY = 3000
    };
    static MPI_Request requests[2 * MANY];
    for (int i = 0; i < MANY; i++)
        MOVE(0, 1, MPI_Irecv, &in[i], 1, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < MANY; i++)
        SEND(rank, 1, MPI_Isend, out, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[MANY + i]);
    CALL(MPI_Waitall, 2 * MANY, requests, MPI_STATUSES_IGNORE);
}

static void probes(void)
{
    MPI_Request sends[3], request;
    MPI_Message message;
    int found = 0;
    for (int tag = 0; tag < 3; tag++)
        SEND(next, 20 + tag, MPI_Isend, out, 20 + tag, MPI_BYTE, next, tag, WORLD, &sends[tag]);
    CALL(MPI_Probe, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    CALL(MPI_Iprobe, previous, 0, WORLD, &found, IGNORE);
    MOVE(0, 20, MPI_Recv, in, 99, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    CALL(MPI_Mprobe, MPI_ANY_SOURCE, 1, WORLD, &message, IGNORE);
    MOVE(0, 21, MPI_Mrecv, in, 99, MPI_BYTE, &message, IGNORE);
    for (found = 0; !found;)
        CALL(MPI_Improbe, MPI_ANY_SOURCE, 2, WORLD, &found, &message, IGNORE);
    MOVE(0, 22, MPI_Imrecv, in, 99, MPI_BYTE, &message, &request);
    CALL(MPI_Wait, &request, IGNORE);
    CALL(MPI_Waitall, 3, sends, MPI_STATUSES_IGNORE);
}

static void persistent_requests(void)
{
    MPI_Request requests[2];
    CALL(MPI_Recv_init, in, 500, MPI_BYTE, MPI_ANY_SOURCE, 9, WORLD, &requests[0]);
    CALL(MPI_Send_init, out, 5, MPI_INT, next, 9, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        expect_message(next, 20);
        MOVE(20, 20, MPI_Startall, 2, requests);
        CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    }
    CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE); /* inactive: nothing arrives */
    MOVE(0, 20, MPI_Start, &requests[0]);
    SEND(next, 20, MPI_Start, &requests[1]);
    CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(MPI_Request_free, &requests[0]);
    CALL(MPI_Request_free, &requests[1]);
}

/* Open MPI swaps the handle of a buffered send that is started again before it was delivered. */
static void restarted_before_delivery(void)
{
    enum {
        LARGE = 100000,
        STARTS = 4
    };
    static char large[LARGE], attached[STARTS * (LARGE + MPI_BSEND_OVERHEAD)];
    void *detached;
    int detached_size;
    MPI_Request request;
    MPI_Buffer_attach(attached, sizeof attached);
    CALL(MPI_Bsend_init, large, LARGE, MPI_BYTE, next, 0, WORLD, &request);
    for (int i = 0; i < STARTS; i++) {
        if (i % 2 == 0)
            SEND(next, LARGE, MPI_Start, &request);
        else
            SEND(next, LARGE, MPI_Startall, 1, &request);
        CALL(MPI_Wait, &request, IGNORE);
    }
    CALL(MPI_Request_free, &request);
    for (int i = 0; i < STARTS; i++)
        MOVE(0, LARGE, MPI_Recv, large, LARGE, MPI_BYTE, previous, 0, WORLD, IGNORE);
    CALL(MPI_Buffer_detach, &detached, &detached_size);
}

static void cancellation(void)
{
    MPI_Request request;
    CALL(MPI_Irecv, in, 100, MPI_BYTE, previous, 4242, WORLD, &request);
    CALL(MPI_Cancel, &request);
    CALL(MPI_Wait, &request, IGNORE);
}

/* Each round's communicator and datatype get the handles of the last, with other meanings. */
static void reused_handles(void)
{
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        int reversed = round % 2, bytes = 4 * (round + 1);
        CALL(MPI_Comm_split, WORLD, 0, reversed ? -rank : rank, &comm);
        CALL(MPI_Type_contiguous, round + 1, MPI_INT, &type);
        CALL(MPI_Type_commit, &type);
        MPI_Request request = post(bytes, comm);
        SEND(next, bytes, MPI_Send, out, 1, type, reversed ? size - 1 - next : next, 0, comm);
        CALL(MPI_Type_free, &type);
        /* The wildcard's source must still be known afterwards. */
        CALL(MPI_Comm_free, &comm);
        CALL(MPI_Wait, &request, IGNORE);
    }
}

static int free_type(MPI_Comm comm, int key, void *type, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Type_free(type);
}

/* As PETSc does. The call inside the callback is not counted, but its handle is forgotten. */
static void freed_in_callback(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_type, &key, NULL);
    for (int bytes = 5; bytes < 7; bytes++) {
        MPI_Comm comm;
        MPI_Datatype type;
        CALL(MPI_Comm_dup, WORLD, &comm);
        CALL(MPI_Type_contiguous, bytes, MPI_BYTE, &type);
        CALL(MPI_Type_commit, &type);
        MPI_Comm_set_attr(comm, key, &type);
        expect_message(next, bytes);
        MOVE(bytes, bytes, MPI_Sendrecv_replace, out, 1, type, next, 0, previous, 0, comm, IGNORE);
        CALL(MPI_Comm_free, &comm);
    }
}

static int wait_for(MPI_Comm comm, int key, void *request, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Wait(request, IGNORE);
}

/* Whichever requests get the handles that ended, they bring no message of their own. */
static void reuse_request_handles(void)
{
    MPI_Request requests[8];
    for (int i = 0; i < 4; i++)
        SEND(rank, 2, MPI_Issend, out, 2, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < 4; i++)
        requests[4 + i] = post(2, MPI_COMM_SELF);
    CALL(MPI_Waitall, 8, requests, MPI_STATUSES_IGNORE);
}

/* A receive that fails still uses up its message. */
static void truncated_claim(void)
{
    MPI_Request send;
    MPI_Message message;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    SEND(rank, 50, MPI_Isend, out, 50, MPI_BYTE, rank, 0, WORLD, &send);
    CALL(MPI_Mprobe, rank, 0, WORLD, &message, IGNORE);
    REQUIRE(CALL(MPI_Mrecv, in, 10, MPI_BYTE, &message, IGNORE) != MPI_SUCCESS);
    CALL(MPI_Wait, &send, IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    reuse_request_handles();
}

/* The sampler does not see this request end. */
static void completed_in_callback(void)
{
    int key;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_for, &key, NULL);
    CALL(MPI_Comm_dup, MPI_COMM_SELF, &comm);
    CALL(MPI_Irecv, in, 100, MPI_BYTE, previous, 4242, WORLD, &request);
    CALL(MPI_Cancel, &request);
    MPI_Comm_set_attr(comm, key, &request);
    CALL(MPI_Comm_free, &comm);
    reuse_request_handles();
}

/* After a long run of failures, most polls take the short way of those that are not timed. */
static int poll_once(int form, MPI_Request *request, MPI_Status *status)
{
    int found = 0, index;
    MPI_Status *statuses = status == IGNORE ? MPI_STATUSES_IGNORE : status;
    if (form == 0)
        CALL(MPI_Test, request, &found, status);
    if (form == 1)
        CALL(MPI_Testany, 1, request, &index, &found, status);
    if (form == 2)
        CALL(MPI_Testall, 1, request, &found, statuses);
    if (form == 3)
        CALL(MPI_Testsome, 1, request, &found, &index, statuses);
    if (form == 4)
        CALL(MPI_Iprobe, 0, MPI_ANY_TAG, MPI_COMM_SELF, &found, status);
    return found;
}

static void found_after_many_polls(void)
{
    for (int round = 0; round < 30; round++) {
        int form = round % 5;
        MPI_Status own, *status = round % 2 == 0 ? IGNORE : &own;
        MPI_Request request = form < 4 ? post(round + 1, MPI_COMM_SELF) : MPI_REQUEST_NULL, send;
        for (int polls = 0; !poll_once(form, &request, status); polls++) {
            if (polls == 2500)
                SEND(rank, round + 1, MPI_Isend, out, round + 1, MPI_BYTE, 0, round, MPI_COMM_SELF,
                     &send);
        }
        if (form == 4)
            MOVE(0, round + 1, MPI_Recv, in, 99, MPI_BYTE, 0, round, MPI_COMM_SELF, IGNORE);
        CALL(MPI_Wait, &send, IGNORE);
        REQUIRE(request == MPI_REQUEST_NULL && (status == IGNORE || own.MPI_TAG == round));
    }
}

static int errors_handled;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    errors_handled += *code != MPI_SUCCESS;
}

/* MPICH 5 returns success from these. */
static void handled_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    CALL(MPI_Send, out, 50, MPI_INT, size + 5, 0, WORLD);
    CALL(MPI_Send, out, 50, MPI_DATATYPE_NULL, next, 0, WORLD);
    MPI_Comm never_made = (MPI_Comm)12345;
    CALL(MPI_Comm_dup, MPI_COMM_NULL, &never_made);
    REQUIRE(errors_handled == 3);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

static void intercommunicator(void)
{
    MPI_Comm side, inter;
    CALL(MPI_Comm_split, WORLD, rank > 0, rank, &side);
    CALL(MPI_Intercomm_create, side, 0, WORLD, rank == 0, 5, &inter);
    if (rank == 0)
        SEND(2, 28, MPI_Send, out, 7, MPI_INT, 1, 0, inter);
    if (rank == 2)
        MOVE(0, 28, MPI_Recv, in, 99, MPI_INT, MPI_ANY_SOURCE, 0, inter, IGNORE);
    CALL(MPI_Comm_free, &inter);
    CALL(MPI_Comm_free, &side);
}

static void newer_calls(void)
{
#if MPI_VERSION >= 4
    MPI_Request requests[2];
    MOVE(0, 44, MPI_Irecv_c, in, 99, MPI_INT, previous, 0, WORLD, &requests[0]);
    SEND(next, 44, MPI_Send_c, out, 11, MPI_INT, next, 0, WORLD);
    CALL(MPI_Wait, &requests[0], IGNORE);
#endif
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Request parts[2];
    CALL(MPI_Precv_init, in, 2, 3, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &parts[0]);
    CALL(MPI_Psend_init, out, 2, 3, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &parts[1]);
    expect_message(next, 24);
    MOVE(24, 24, MPI_Startall, 2, parts);
    CALL(MPI_Pready_range, 0, 1, parts[1]);
    CALL(MPI_Waitall, 2, parts, MPI_STATUSES_IGNORE);
    CALL(MPI_Request_free, &parts[0]);
    CALL(MPI_Request_free, &parts[1]);
#endif
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    expect_start(argv[1]);
    expect_call("MPI_Init", 0, 0);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    void (*const parts[])(void) = {send_modes,
                                   null_peers,
                                   completions,
                                   many_requests,
                                   probes,
                                   persistent_requests,
                                   cancellation,
                                   reused_handles,
                                   freed_in_callback,
                                   intercommunicator,
                                   newer_calls,
                                   restarted_before_delivery,
                                   truncated_claim,
                                   completed_in_callback,
                                   found_after_many_polls,
                                   handled_errors};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        parts[i]();
        CALL(MPI_Barrier, WORLD);
    }
    expect_message(next, 36);
    MOVE(36, 36, MPI_Sendrecv, out, 9, MPI_INT, next, 0, in, 99, MPI_INT, MPI_ANY_SOURCE, 0, WORLD,
         IGNORE);
    expect_call("MPI_Finalize", 0, 0);
    MPI_Finalize();
    return 0;
}
