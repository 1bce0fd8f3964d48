/* Calls that fail under error handlers of the program's own, for which MPICH 5 returns success.
 * One rank. Without an argument, it uses sessions. */
#include "expect.h"

#define SELF MPI_COMM_SELF

static int errors;
static char out[64], in[64];

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    errors += *code != MPI_SUCCESS;
}

static void use_handler(MPI_Errhandler handler)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(SELF, handler);
}

static void use_own_handler(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    use_handler(handler);
    errors = 0;
}

static void send_in_vain(void)
{
    int before = errors;
    CALL(MPI_Send, out, 50, MPI_BYTE, 5, 0, SELF);
    CALL(MPI_Send, out, 50, MPI_DATATYPE_NULL, 0, 0, SELF);
    REQUIRE(errors == before + 2);
}

static int fail_in_callback(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_call_errhandler(SELF, MPI_ERR_OTHER);
    MPI_Send(out, 1, MPI_BYTE, 5, 0, SELF);
    MPI_Isend(out, 1, MPI_BYTE, 0, 0, SELF, NULL);
    MPI_Test(&request, NULL, MPI_STATUS_IGNORE);
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

static int fail_at_the_end(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    return MPI_SUCCESS;
}

/* The calls around these callbacks succeed. */
static void in_callbacks(void)
{
    use_own_handler();
    MPI_Request requests[2];
    MOVE(0, 8, MPI_Irecv, in, 8, MPI_BYTE, 0, 0, SELF, &requests[0]);
    SEND(0, 8, MPI_Send, out, 8, MPI_BYTE, 0, 0, SELF);
    CALL(MPI_Grequest_start, fail_in_callback, release, cancel, NULL, &requests[1]);
    MPI_Grequest_complete(requests[1]);
    MPI_Status statuses[2];
    CALL(MPI_Waitall, 2, requests, statuses);
    REQUIRE(errors == 4);
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail_at_the_end, &key, NULL);
    MPI_Comm_set_attr(SELF, key, NULL);
}

/* With other_tool.c behind the sampler, this call has another inside it. */
static void without_request(void)
{
    use_own_handler();
    CALL(MPI_Isend, out, 1, MPI_BYTE, 0, 0, SELF, NULL);
    REQUIRE(errors == 1);
}

static void by_the_old_name(void)
{
#if defined(MPICH) && !defined(MPI_ABI)
    MPI_Errhandler handler;
    MPI_Errhandler_create(count_error, &handler);
    use_handler(handler);
#else
    use_own_handler();
#endif
    send_in_vain();
}

/* By now most polls take the short way. */
static void while_polling(void)
{
    MPI_Request request;
    MOVE(0, 8, MPI_Irecv, in, 8, MPI_BYTE, 0, 0, SELF, &request);
    for (int i = 0, found; i < 3000; i++) {
        if (i == 2900)
            use_own_handler();
        CALL(MPI_Test, &request, i < 2900 ? &found : NULL, MPI_STATUS_IGNORE);
    }
    REQUIRE(errors == 100);
    SEND(0, 8, MPI_Send, out, 8, MPI_BYTE, 0, 0, SELF);
    CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
static void count_session_error(MPI_Session *session, int *code, ...)
{
    (void)session;
    errors += *code != MPI_SUCCESS;
}

/* Its handler is made before MPI has started. */
static void fail_to_start_session(void)
{
    MPI_Errhandler handler;
    MPI_Session_create_errhandler(count_session_error, &handler);
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, handler, &session);
    MPI_Session_init(MPI_INFO_NULL, handler, NULL);
    REQUIRE(errors == 1);
    MPI_Session_finalize(&session);
}
#endif

int main(int argc, char **argv)
{
#if MPI_VERSION >= 4
    if (argc == 1) {
        fail_to_start_session();
        return 0;
    }
#endif
    MPI_Init(&argc, &argv);
    expect_start(argv[1]);
    expect_call("MPI_Init", 0, 0);
    while_polling();
    by_the_old_name();
    without_request();
    in_callbacks();
    expect_call("MPI_Finalize", 0, 0);
    return MPI_Finalize();
}
