// C++ in a namespace, with an error handler that throws through MPI and the profiler.
#include <mpi.h>

namespace solver
{
struct Failure {
};

static void raise(MPI_Comm *, int *, ...)
{
    throw Failure();
}

__attribute__((noinline)) void exchange(int to)
{
    int out[3] = {0}, in[3];
    MPI_Request requests[2];
    MPI_Irecv(in, 3, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, 2, MPI_INT, to, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}
} // namespace solver

int main(int argc, char **argv)
{
    int rank, size, status = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(solver::raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&rank, 1, MPI_INT, size + 5, 0, MPI_COMM_WORLD);
    } catch (const solver::Failure &) {
        status = 0;
    }
    // From deeper in the stack than the call that was thrown out of.
    for (int i = 0; i < 10; i++)
        solver::exchange((rank + 1) % size);
    int sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return status;
}
