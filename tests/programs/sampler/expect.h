/* Lets a test program state, call by call, what a profile of it must say. Each rank prints lines
 * "call NAME SENT RECEIVED" and "pair FROM TO BYTES" to the file argv[1].RANK. */
#ifndef EXPECT_H
#define EXPECT_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *expectations;
static int rank, size;

static inline void expect_start(const char *prefix)
{
    char path[4096];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    snprintf(path, sizeof path, "%s.%d", prefix, rank);
    if ((expectations = fopen(path, "w")) == NULL)
        abort();
}

static inline void expect_call(const char *name, long long sent, long long received)
{
    fprintf(expectations, "call %s %lld %lld\n", name, sent, received);
}

/* A message from this rank to a world rank. */
static inline void expect_message(int to, long long bytes)
{
    fprintf(expectations, "pair %d %d %lld\n", rank, to, bytes);
}

/* Makes the call, and expects it with these bytes. */
#define MOVE(sent, received, function, ...)                                                        \
    (expect_call(#function, sent, received), function(__VA_ARGS__))
#define CALL(function, ...) MOVE(0, 0, function, __VA_ARGS__)
#define SEND(to, bytes, function, ...)                                                             \
    (expect_message(to, bytes), MOVE(bytes, 0, function, __VA_ARGS__))

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            exit(9);                                                                               \
        }                                                                                          \
    } while (0)

#endif
