/* planted_fault NAME [PATH]: a small program with one fault. Work is mostly sleep, so that a fault
 * is as large on a busy machine as on an idle one. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "await_collector.h"

static int rank, size;
static const char *path;

static void work(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static void agree(void)
{
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* in agree */
}

static void healthy(void)
{
    for (int step = 0; step < 3; step++) {
        int received;
        work(1.2);
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    agree();
}

static __attribute__((noinline)) void refine_mesh(double seconds)
{
    volatile double x = 1;
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
        for (int i = 0; i < 100000; i++)
            x = x * 0.999 + 1;
    }
}

static void compute(void)
{
    refine_mesh(3);
}

static void load_imbalance(void)
{
    for (int step = 0; step < 4; step++) {
        work(0.15);
        if (rank == size - 1)
            refine_mesh(0.35);
        agree();
    }
}

/* The second pair of ranks is on a node of its own. */
static void slow_node(void)
{
    for (int step = 0; step < 3; step++) {
        work(rank / 2 == 1 ? 0.8 : 0.25);
        agree();
    }
}

/* Rank 0 only hands out tasks. */
static void task_farm(void)
{
    int task = 0;
    for (int left = rank == 0 ? 3 * (size - 1) : 3; left > 0; left--) {
        MPI_Status asked;
        if (rank == 0) {
            MPI_Recv(&task, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &asked);
            MPI_Send(&task, 1, MPI_INT, asked.MPI_SOURCE, 0, MPI_COMM_WORLD);
        } else {
            work(0.5);
            MPI_Sendrecv_replace(&task, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD, &asked);
        }
    }
}

static void serial_phase(void)
{
    if (rank == 0)
        work(1.2);
    MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int step = 0; step < 10; step++) {
        work(0.15);
        agree();
    }
}

/* Two ranks with equal work take turns. */
static void take_turns(void (*receive)(int *))
{
    for (int turn = 0; turn < 4; turn++) {
        if (turn % 2 == rank) {
            work(0.35);
            MPI_Send(&turn, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            int token;
            receive(&token);
        }
    }
}

static void receive_blocking(int *token)
{
    MPI_Recv(token, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* late */
}

static void receive_polling(int *token)
{
    for (int arrived = 0; !arrived;)
        MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE); /* polls */
    MPI_Recv(token, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void late_sender(void)
{
    take_turns(receive_blocking);
}

static void busy_polling(void)
{
    take_turns(receive_polling);
}

static void late_receiver(void)
{
    for (int turn = 0; turn < 4; turn++) {
        int token = 0;
        if (turn % 2 == rank) {
            MPI_Ssend(&token, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            work(0.3);
            receive_blocking(&token);
        }
    }
}

/* All have the same work, but not in the same step. */
static void collective_wait(void)
{
    for (int step = 0; step < 2 * size; step++) {
        work(step % size == rank ? 0.35 : 0.02);
        agree();
    }
}

static void small_messages(void)
{
    int more = 1;
    for (double end = MPI_Wtime() + 0.8; more;) {
        for (int cell = 0; cell < 5000; cell++) {
            double halo;
            MPI_Sendrecv(&end, 1, MPI_DOUBLE, (rank + 1) % size, 0, &halo, 1, MPI_DOUBLE,
                         (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        more = MPI_Wtime() < end;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

static void mpi_io(void)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    long cell = 0;
    for (double end = MPI_Wtime() + 0.8; MPI_Wtime() < end; cell++)
        MPI_File_write_at(file, (cell % 1000 * size + rank) * 8, &end, 1, MPI_DOUBLE,
                          MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void hold_memory(void)
{
    size_t bytes = 100 << 20;
    volatile char *field = malloc(bytes);
    for (size_t i = 0; i < bytes; i += 4096)
        field[i] = 1;
    agree();
    work(2);
    free((void *)field);
}

/* Stands in for the time limit, counted from when all ranks are under way. */
static void kill_in(unsigned seconds)
{
    agree();
    signal(SIGALRM, SIG_DFL);
    alarm(seconds);
}

static void deadlock(void)
{
    int token;
    kill_in(4);
    if (rank < 2)
        MPI_Recv(&token, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* stuck */
    MPI_Barrier(MPI_COMM_WORLD);
}

static void lost_rank(void)
{
    for (int step = 0; step < 10; step++)
        agree();
    kill_in(4);
    while (rank == 1)
        work(1);
    agree();
}

/* In its second step, rank 2 expects a tag that rank 1 does not send. */
static void wrong_tag(void)
{
    kill_in(4);
    for (int step = 0;; step++) {
        int from_left, from_right, left = (rank + size - 1) % size, right = (rank + 1) % size;
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(&from_left, 1, MPI_INT, left, rank == 2 && step == 1 ? 999 : step, MPI_COMM_WORLD,
                  &requests[0]);
        MPI_Irecv(&from_right, 1, MPI_INT, right, step, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(&rank, 1, MPI_INT, left, step, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(&rank, 1, MPI_INT, right, step, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses); /* halo */
    }
}

static void long_first_step(void)
{
    kill_in(4);
    if (rank == 1)
        refine_mesh(1000);
    agree();
}

static void never_done(void)
{
    kill_in(4);
    for (int step = 0;; step++) {
        work(step % size == rank ? 0.05 : 0);
        agree();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
#define PROGRAM(name) {#name, name}
        PROGRAM(healthy),        PROGRAM(load_imbalance),  PROGRAM(slow_node),
        PROGRAM(serial_phase),   PROGRAM(late_sender),     PROGRAM(collective_wait),
        PROGRAM(small_messages), PROGRAM(busy_polling),    PROGRAM(mpi_io),
        PROGRAM(hold_memory),    PROGRAM(deadlock),        PROGRAM(lost_rank),
        PROGRAM(never_done),     PROGRAM(late_receiver),   PROGRAM(wrong_tag),
        PROGRAM(task_farm),      PROGRAM(long_first_step), PROGRAM(compute),
    };
    await_collector();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    path = argv[2];
    int status = 1;
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run();
            status = 0;
        }
    }
    MPI_Finalize();
    return status;
}
