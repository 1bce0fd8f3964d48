/* A node folder with ranks that the test itself plays, and what ends up in the node's bundle. */
#ifndef MPIPROF_TESTS_FAKE_NODE_H
#define MPIPROF_TESTS_FAKE_NODE_H

#include <check.h>
#include <glib.h>

#include "common/bundle.h"
#include "common/plan.h"
#include "sampler/collector/counters/counter_records.h"

#define MS UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Waits for a condition; only a broken product, never a slow machine, runs into Check's limit. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    g_usleep(2000)

extern struct fake_node {
    char *root, *folder, *results, *bundle;
    struct plan plan; /* of the ranks that start from now on; at first with every probe off */
} fake_node;

/* Check fixtures. */
void fake_node_setup(void);
void fake_node_teardown(void);

struct fake_rank {
    struct rank_header *header; /* its clock is CLOCK_MONOTONIC */
    struct lane_row *lane;
    char *path;
};

/* A running rank of step 0 with one lane, which has entered MPI_Barrier `number` + 1 times. */
struct fake_rank fake_rank_start(int number);
void *fake_rank_add_row(struct fake_rank *rank, enum row_type type, size_t size);
row_ref fake_rank_ref(const struct fake_rank *rank, const void *row);

/* Gives it one row of every type, with the figures that pack_test.c expects. */
void fake_rank_fill_tables(struct fake_rank *rank);

/* Turns on CPU samples, counters and tracing in fake_node.plan, and makes later ranks sampled ones
 * that are this very process. */
void fake_node_probe_everything(void);

/* An empty trace ring for its lane, and one more call in that ring, unless it is full. */
struct trace_ring_row *fake_rank_add_ring(struct fake_rank *rank);
bool fake_ring_record(struct trace_ring_row *ring);

void fake_lane_enter(struct lane_row *lane, const char *call, int32_t peer);
void fake_rank_finalize(struct fake_rank *rank);
void fake_rank_end(struct fake_rank *rank);

/* Changes a few words, as a wild pointer in the program would. */
void scribble(void *memory, size_t size, GRand *random);

/* The last record of each type that a rank has, and for sites the last of each kind. */
struct shipped_rank {
    struct bundle_rank rank;
    uint64_t barriers;
    struct bundle_looks looks;
    struct bundle_region region;
    struct bundle_stack stack;
    struct bundle_site sites[SITE_UNFINISHED + 1];
    struct bundle_pair pair;
    struct bundle_sizes sizes;
    struct bundle_comm comm;
    struct bundle_open_call open;
    struct placement_record placement;
};

struct shipped {
    struct bundle_reader *reader;
    GPtrArray *ranks; /* in the order of the file */
    unsigned notes, failures;
    struct error failure; /* the last */
};

/* An absent file counts as empty. */
struct shipped shipped_read(const char *path);
void shipped_clear(struct shipped *shipped);
#define SHIPPED __attribute__((cleanup(shipped_clear))) struct shipped

/* Fails unless exactly one rank has that number. */
const struct shipped_rank *shipped_rank(const struct shipped *shipped, int number);

/* Fails unless the bundle is whole and holds ranks 0 to count - 1 once each, with exact counts, and
 * the node folder is gone. */
void assert_all_shipped(unsigned count);

#endif
