/* The CPU samples of all ranks of a job, as the bundles give them. */
#ifndef MPIPROF_HOTSPOTS_SAMPLES_H
#define MPIPROF_HOTSPOTS_SAMPLES_H

#include "aggregator/hotspots/tally.h"
#include "aggregator/model.h"
#include "common/bundle.h"
#include "sampler/collector/hotspots/records.h"

struct rank_samples {
    const struct rank *rank;
    struct sample_summary summary;
    double seconds, mpi_seconds; /* outside MPI and inside */
    double seconds_squares;      /* the sum of the squares of what each sample stands for */
    guint hit_count;
    struct hit *hits;
};

struct job_samples {
    struct call_graph *graph;
    struct cpu_tally tally, spare_tally; /* for anyone to use between calls */

    const struct job *job; /* the rest is private */
    GHashTable *by_rank;
    struct rank_samples *reading;
    guint *callers; /* the path of each of its nodes so far */
    guint caller_count;
    struct sums hits;
    double mpi_weight; /* found in a static MPI */
};

/* There is one for a job, which job_samples_of() finds until it is destroyed. */
struct job_samples *job_samples_create(struct job *job);
void job_samples_destroy(struct job_samples *samples);
struct job_samples *job_samples_of(const struct job *job);

/* Takes the reader's current record if it is one of ours. A rank with a bad one has no samples. */
int job_samples_read(struct job_samples *samples, const struct rank *rank,
                     struct bundle_reader *reader, int id, struct error *error);

/* NULL if the rank's bundle says nothing about CPU samples. */
const struct rank_samples *job_samples_find(struct job_samples *samples, const struct rank *rank);

/* Whether the rank was sampled, even if it never ran long enough to be hit. Accepts NULL. */
static inline bool rank_samples_are_measured(const struct rank_samples *rank)
{
    return rank != NULL && rank->summary.totals.threads > 0;
}

#endif
