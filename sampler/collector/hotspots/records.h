/* A sampled rank's CPU samples in a bundle: one summary, then its call tree in batches. */
#ifndef MPIPROF_HOTSPOTS_RECORDS_H
#define MPIPROF_HOTSPOTS_RECORDS_H

#include "common/bundle_records.h"

enum {
    BUNDLE_SAMPLE_SUMMARY = BUNDLE_HOTSPOTS_FIRST,
    BUNDLE_SAMPLE_TREE,
};

/* A sample's weight is the interval that it ended, in counts of the event, so shares of weight stay
 * true when the rate changes. */
struct sample_totals {
    uint32_t event;          /* enum sample_event */
    uint32_t threads;        /* that were sampled */
    uint32_t missed_threads; /* that could not be */
    uint64_t samples, mpi_samples, lost_samples;
    uint64_t weight, mpi_weight;
    double weight_squares;    /* of the samples outside MPI: gives their effective number */
    uint64_t counted, cpu_ns; /* over the same intervals: their ratio turns cycles into time */
};

struct sample_summary {
    struct sample_totals totals;
    const char *problem; /* why the rank, or a thread of it, was not sampled; else "" */
};

/* Nodes are numbered in the order of the records, after these two roots. */
enum {
    TREE_ROOT,
    TREE_TRUNCATED, /* stands for the unknown outer frames of a stack */
    TREE_FIRST_NODE,
};
#define TREE_NODE_LIMIT 32768
#define TREE_BATCH 512

struct sample_tree_batch {
    uint32_t length;
    struct sample_tree_node {
        uint32_t parent_distance;     /* its own number minus its caller's */
        struct bundle_location where; /* as in struct sampled_stack */
        uint64_t weight;              /* of the samples that ended here */
    } nodes[TREE_BATCH];
};

extern const struct bundle_type sample_summary_type, sample_tree_type;

#endif
