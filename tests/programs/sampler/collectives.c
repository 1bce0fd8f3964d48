/* Every kind of collective, one-sided and file call, on 3 ranks. Arguments that MPI must ignore
 * are null, so that a profiler that reads them fails. argv[2] is a file to write. */
#include <sys/mman.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define NO_TYPE MPI_DATATYPE_NULL
#define IGNORE MPI_STATUS_IGNORE

static int out[1024], in[1024];
static const int counts[] = {1, 2, 3}, offsets[] = {0, 16, 32};
static int own; /* the bytes of counts[rank] ints */

static void rooted(void)
{
    int root = rank == 1;
    MOVE(root * 20, !root * 20, MPI_Bcast, out, 5, MPI_INT, 1, WORLD);
    MOVE(8, root * 8, MPI_Reduce, root ? MPI_IN_PLACE : out, root ? in : NULL, 2, MPI_INT, MPI_SUM,
         1, WORLD);
    if (root) {
        MOVE(8, 24, MPI_Gather, MPI_IN_PLACE, 0, NO_TYPE, in, 2, MPI_INT, 1, WORLD);
        MOVE(own, 24, MPI_Gatherv, out, 2, MPI_INT, in, counts, offsets, MPI_INT, 1, WORLD);
        MOVE(48, 16, MPI_Scatter, out, 4, MPI_INT, in, 4, MPI_INT, 1, WORLD);
        MOVE(24, own, MPI_Scatterv, out, counts, offsets, MPI_INT, MPI_IN_PLACE, 0, NO_TYPE, 1,
             WORLD);
    } else {
        MOVE(8, 0, MPI_Gather, out, 2, MPI_INT, NULL, 77, NO_TYPE, 1, WORLD);
        MOVE(own, 0, MPI_Gatherv, out, counts[rank], MPI_INT, NULL, NULL, NULL, NO_TYPE, 1, WORLD);
        MOVE(0, 16, MPI_Scatter, NULL, 77, NO_TYPE, in, 4, MPI_INT, 1, WORLD);
        MOVE(0, own, MPI_Scatterv, NULL, NULL, NULL, NO_TYPE, in, counts[rank], MPI_INT, 1, WORLD);
    }
}

static void unrooted(void)
{
    const int mine[] = {counts[rank], counts[rank], counts[rank]}, ones[] = {1, 1, 1};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE};
    const MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};
    const int type_sizes[] = {1, 4, 8};
    MOVE(12, 12, MPI_Allreduce, MPI_IN_PLACE, in, 3, MPI_INT, MPI_SUM, WORLD);
    MOVE(4, 4, MPI_Scan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    MOVE(4, rank > 0 ? 4 : 0, MPI_Exscan, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    MOVE(8, 24, MPI_Allgather, MPI_IN_PLACE, 77, NO_TYPE, in, 2, MPI_INT, WORLD);
    MOVE(own, 24, MPI_Allgatherv, MPI_IN_PLACE, 77, NO_TYPE, in, counts, offsets, MPI_INT, WORLD);
    MOVE(24, 24, MPI_Alltoall, MPI_IN_PLACE, 77, NO_TYPE, in, 2, MPI_INT, WORLD);
    MOVE(24, 3LL * own, MPI_Alltoallv, out, counts, offsets, MPI_INT, in, mine, offsets, MPI_INT,
         WORLD);
    MOVE(13, 3LL * type_sizes[rank], MPI_Alltoallw, out, ones, offsets, types, in, ones, offsets,
         my_types, WORLD);
    MOVE(24, own, MPI_Reduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MOVE(24, 8, MPI_Reduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, WORLD);
}

static void later(void)
{
    MPI_Request requests[3];
    CALL(MPI_Ibarrier, WORLD, &requests[0]);
    MOVE(8, 8, MPI_Iallreduce, out, in, 2, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    MOVE(own, 24, MPI_Iallgatherv, out, counts[rank], MPI_INT, in + 8, counts, offsets, MPI_INT,
         WORLD, &requests[2]);
    CALL(MPI_Waitall, 3, requests, MPI_STATUSES_IGNORE);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    CALL(MPI_Barrier_init, WORLD, MPI_INFO_NULL, &requests[0]);
    CALL(MPI_Start, &requests[0]);
    CALL(MPI_Wait, &requests[0], IGNORE);
    CALL(MPI_Request_free, &requests[0]);
    CALL(MPI_Allreduce_init, out, in, 5, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int i = 0; i < 2; i++) {
        MOVE(20, 20, MPI_Start, &requests[0]);
        CALL(MPI_Wait, &requests[0], IGNORE);
    }
    CALL(MPI_Request_free, &requests[0]);
#endif
#if MPI_VERSION >= 4
    const MPI_Count large_counts[] = {1, 2, 3};
    const MPI_Aint large_offsets[] = {0, 16, 32};
    MOVE(own, 24, MPI_Allgatherv_c, out, counts[rank], MPI_INT, in, large_counts, large_offsets,
         MPI_INT, WORLD);
#endif
}

/* Rank 0 on one side, ranks 1 and 2 on the other. */
static void between_groups(void)
{
    MPI_Comm side, inter;
    CALL(MPI_Comm_split, WORLD, rank > 0, rank, &side);
    CALL(MPI_Intercomm_create, side, 0, WORLD, rank == 0, 5, &inter);
    const int root[] = {0, MPI_ROOT, MPI_PROC_NULL};
    MOVE(rank == 1 ? 12 : 0, rank == 0 ? 12 : 0, MPI_Bcast, out, 3, MPI_INT, root[rank], inter);
    MOVE(rank == 0 ? 0 : 4, rank == 0 ? 8 : 0, MPI_Gather, out, 1, MPI_INT, in, 1, MPI_INT,
         rank == 0 ? MPI_ROOT : 0, inter);
    MOVE(4, rank == 0 ? 8 : 4, MPI_Allgather, out, 1, MPI_INT, in, 1, MPI_INT, inter);
    CALL(MPI_Comm_free, &inter);
    CALL(MPI_Comm_free, &side);
}

/* Ranks may copy two communicators in either order, and must still agree on which is which. */
static void copies_in_either_order(void)
{
    MPI_Comm parents[2], copies[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        CALL(MPI_Comm_dup, WORLD, &parents[i]);
    for (int i = 0; i < 2; i++)
        CALL(MPI_Comm_idup, parents[(i + rank) % 2], &copies[(i + rank) % 2], &requests[i]);
    CALL(MPI_Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(MPI_Comm_set_name, copies[1], "copy");
    MOVE(28, 28, MPI_Allreduce, out, in, 7, MPI_INT, MPI_SUM, copies[1]);
    for (int i = 0; i < 2; i++) {
        CALL(MPI_Comm_free, &copies[i]);
        CALL(MPI_Comm_free, &parents[i]);
    }
}

/* Room for `count` ints that ends where an unreadable page begins. */
static int *before_guard_page(int count)
{
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
    return (int *)(memory + page) - count;
}

static void neighbourhoods(void)
{
    MPI_Comm line, ring;
    const int open_ends = 0, weight = 1, next = (rank + 1) % size, previous = (rank + 2) % size;
    int present = rank == 1 ? 2 : 1;
    CALL(MPI_Cart_create, WORLD, 1, &size, &open_ends, 0, &line);
    CALL(MPI_Comm_set_name, line, "line");
    MOVE(8, 8LL * present, MPI_Neighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, line);
    MOVE(12LL * present, 12LL * present, MPI_Neighbor_alltoall, out, 3, MPI_INT, in, 3, MPI_INT,
         line);
    CALL(MPI_Dist_graph_create_adjacent, WORLD, 1, &previous, &weight, 1, &next, &weight,
         MPI_INFO_NULL, 0, &ring);
    int *count = before_guard_page(1);
    *count = 5;
    MOVE(20, 20, MPI_Neighbor_alltoallv, out, count, offsets, MPI_INT, in, count, offsets, MPI_INT,
         ring);
    MOVE(20, 20, MPI_Neighbor_allgatherv, out, 5, MPI_INT, in, count, offsets, MPI_INT, ring);
    CALL(MPI_Comm_free, &ring);

    /* Open MPI's blocking form crashes on such neighbours. */
    const int source = rank > 0 ? previous : MPI_PROC_NULL;
    const int destination = rank < 2 ? next : MPI_PROC_NULL;
    MPI_Request request;
    CALL(MPI_Dist_graph_create_adjacent, WORLD, 1, &source, &weight, 1, &destination, &weight,
         MPI_INFO_NULL, 0, &ring);
    MOVE(12LL * (rank < 2), 12LL * (rank > 0), MPI_Ineighbor_alltoall, out, 3, MPI_INT, in, 3,
         MPI_INT, ring, &request);
    CALL(MPI_Wait, &request, IGNORE);
    CALL(MPI_Comm_free, &ring);
    CALL(MPI_Comm_free, &line);
}

/* One element of 3 GiB, made of overlapping blocks. A communicator of one moves none of it. */
static void huge_type(void)
{
    MPI_Datatype huge;
    CALL(MPI_Type_vector, 3 << 20, 256, 0, MPI_INT, &huge);
    CALL(MPI_Type_commit, &huge);
    MOVE(3221225472LL, 0, MPI_Bcast, out, 1, huge, 0, MPI_COMM_SELF);
    CALL(MPI_Type_free, &huge);
}

static void one_sided(void)
{
    MPI_Win window;
    MPI_Request request;
    void *memory;
    int target = (rank + 1) % size;
    CALL(MPI_Win_allocate, 4096, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    CALL(MPI_Win_fence, 0, window);
    MOVE(12, 0, MPI_Put, out, 3, MPI_INT, target, 0, 3, MPI_INT, window);
    MOVE(0, 16, MPI_Get, in, 4, MPI_INT, target, 8, 4, MPI_INT, window);
    MOVE(8, 0, MPI_Accumulate, out, 2, MPI_INT, target, 16, 2, MPI_INT, MPI_SUM, window);
    CALL(MPI_Put, out, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
    CALL(MPI_Win_fence, MPI_MODE_NOSUCCEED, window);
    CALL(MPI_Win_lock, MPI_LOCK_SHARED, target, 0, window);
    MOVE(0, 8, MPI_Get_accumulate, NULL, 0, MPI_INT, in, 2, MPI_INT, target, 0, 2, MPI_INT,
         MPI_NO_OP, window);
    MOVE(4, 4, MPI_Fetch_and_op, out, in + 4, MPI_INT, target, 20, MPI_SUM, window);
    MOVE(0, 4, MPI_Fetch_and_op, out, in + 5, MPI_INT, target, 21, MPI_NO_OP, window);
    MOVE(0, 20, MPI_Rget, in + 8, 5, MPI_INT, target, 32, 5, MPI_INT, window, &request);
    CALL(MPI_Wait, &request, IGNORE);
    CALL(MPI_Win_flush, target, window);
    CALL(MPI_Win_unlock, target, window);
    CALL(MPI_Win_free, &window);
}

static void files(const char *path)
{
    MPI_File file;
    MPI_Request request;
    MPI_Offset start = 100LL * rank;
    CALL(MPI_File_open, WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MOVE(60, 0, MPI_File_write_at_all, file, start, out, 15, MPI_INT, IGNORE);
    MOVE(40, 0, MPI_File_iwrite_at, file, start + 60, out, 10, MPI_INT, &request);
    CALL(MPI_Wait, &request, IGNORE);
    CALL(MPI_File_sync, file);
    CALL(MPI_Barrier, WORLD);
    MOVE(0, 50, MPI_File_read_at, file, 250, in, 999, MPI_BYTE, IGNORE); /* meets the end */
    MOVE(0, 32, MPI_File_iread_at, file, start, in, 8, MPI_INT, &request);
    CALL(MPI_Wait, &request, IGNORE);
    MOVE(0, 24, MPI_File_read_at_all_begin, file, start, in, 6, MPI_INT);
    CALL(MPI_File_read_at_all_end, file, in, IGNORE);
    CALL(MPI_File_close, &file);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    expect_start(argv[1]);
    expect_call("MPI_Init", 0, 0);
    REQUIRE(size == 3 && rank >= 0 && rank < 3);
    own = 4 * counts[rank];
    rooted();
    unrooted();
    later();
    between_groups();
    copies_in_either_order();
    neighbourhoods();
    huge_type();
    one_sided();
    files(argv[2]);
    expect_call("MPI_Finalize", 0, 0);
    MPI_Finalize();
    return 0;
}
