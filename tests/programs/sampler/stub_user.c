/* Uses stub_mpi.c, and checks that every argument arrives. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Allreduce(const int *in, int *out, int count, int type, int operation, int comm);
int MPI_Sendrecv(void *a, int b, int c, int d, int e, void *f, int g, int h, int i, int j, int k,
                 int *sum);
int MPI_Finalize(void);

int main(int argc, char **argv)
{
    int failures = MPI_Init(&argc, &argv), in = 42, out = 0, sum = 0;
    for (int i = 0; i < 10; i++)
        failures += MPI_Allreduce(&in, &out, 1, 2, 3, 4);
    failures += MPI_Sendrecv(&in, 1, 2, 3, 4, &in, 5, 6, 7, 8, 9, &sum);
    printf("%d %d\n", out, sum);
    return failures + MPI_Finalize();
}
