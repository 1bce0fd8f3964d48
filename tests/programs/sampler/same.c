/* The program of same.F90, same.cpp and same.py: all must give one profile. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, size, out[3] = {0}, in[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < 10; i++) {
        MPI_Request requests[2];
        MPI_Irecv(in, 3, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 2, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    int sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int class_of_error;
    MPI_Error_class(MPI_Send(out, 1, MPI_INT, size + 5, 0, MPI_COMM_WORLD), &class_of_error);
    MPI_Finalize();
    return sum == size * (size + 1) / 2 && class_of_error == MPI_ERR_RANK ? 0 : 1;
}
