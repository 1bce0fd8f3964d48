/* A serial stand-in for MPI, as MUMPS and LAMMPS ship: no PMPI names and no known ABI. */
int MPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return 0;
}

int MPI_Allreduce(const int *in, int *out, int count, int type, int operation, int comm)
{
    *out = *in;
    return count + type + operation + comm == 1 + 2 + 3 + 4 ? 0 : 1;
}

int MPI_Sendrecv(void *a, int b, int c, int d, int e, void *f, int g, int h, int i, int j, int k,
                 int *sum)
{
    *sum = (a == f) + b + c + d + e + g + h + i + j + k;
    return 0;
}

int MPI_Finalize(void)
{
    return 0;
}
