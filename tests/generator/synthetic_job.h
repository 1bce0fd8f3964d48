/* A made-up stencil job, written through the real bundle writer, with the truth about it. */
#ifndef MPIPROF_SYNTHETIC_JOB_H
#define MPIPROF_SYNTHETIC_JOB_H

#include "common/bundle.h"

enum synthetic_load {
    LOAD_EVEN,      /* all ranks compute equally long */
    LOAD_ONE_SLOW,  /* one rank, chosen by the seed, computes half as long again */
    LOAD_SLOW_NODE, /* all ranks of one node do */
    LOAD_HALVES,    /* every other rank does */
    LOAD_SKEWED,    /* times and bytes are log-normal */
};

struct synthetic_job {
    uint32_t ranks, ranks_per_node, runs;
    const char *plan;   /* as plan_parse() reads it */
    const char *domain; /* the end of each host's name */
    uint32_t seed;
    enum synthetic_load load;
    double seconds;
    uint32_t looks;         /* at each rank */
    double look_odds;       /* by which looks favour MPI; 1 for honest ones */
    double looks_shared;    /* the share of looks at which a node's ranks are at one point of their
                               cycle */
    uint32_t coupler_ranks; /* the last so many run a second, mostly idle executable */
    uint32_t traced_rounds; /* of about 7 calls on each sampled rank */
    bool hung;
    const char *executable;
    uint64_t first_site, site_spacing; /* addresses in it */
    uint64_t started_realtime_ns;
    /* May be NULL. Adds the probes' records to each rank. */
    void (*write_probes)(const struct synthetic_job *job, struct bundle_writer *writer,
                         uint32_t rank, bool sampled, double compute_seconds);
};

/* 1,000 even ranks under `adaptive`. */
extern const struct synthetic_job synthetic_job_defaults;

/* Of the last run. */
struct synthetic_truth {
    uint32_t slow_rank;
    double mpi_seconds, longest_compute_seconds, last_rank_mpi_seconds;
    uint64_t isend_count;
    double isend_bytes, allreduce_seconds, costliest_allreduce_site_seconds;
};

/* Writes RESULTS/nodes/nodeN.bundle, over any that are there, and appends to the traces.
 * `truth` may be NULL. */
int synthetic_job_write(const struct synthetic_job *job, const char *results,
                        struct synthetic_truth *truth, struct error *error);

#endif
