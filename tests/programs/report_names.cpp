// Calls MPI from C++ functions whose names need care.
#include <mpi.h>

namespace grid
{
template <typename Cell> struct Halo {
    __attribute__((noinline)) int exchange()
    {
        return MPI_Barrier(MPI_COMM_WORLD) + 1;
    }
};

static int hidden(int value)
{
    return MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD) + 1;
}
} // namespace grid

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int ones = grid::Halo<double>().exchange() + grid::hidden(argc);
    MPI_Finalize();
    return ones - 2;
}
