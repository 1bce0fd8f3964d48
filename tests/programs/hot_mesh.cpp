// The C++ part of a coupled job. Like hot_shares.c, it ends each of its rounds in a barrier.
#include <cstdlib>
#include <mpi.h>

#include "hot_work.h"

namespace mesh
{
template <typename Real> struct Smoother {
    double spent = 0;

    __attribute__((noinline)) void sweep(Real seconds)
    {
        HOT_WORK(seconds, spent); // the C++ hot line
    }
};
} // namespace mesh

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    mesh::Smoother<double> smoother;
    for (long round = std::strtol(argv[1], nullptr, 10); round > 0; round--) {
        smoother.sweep(0.1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return smoother.spent > 0 ? 0 : 1;
}
