/* A job as the aggregator holds it: nodes, and runs of ranks. Times are seconds, and instants are
 * seconds since 1970 on the node's own clock. All of it belongs to the job. Strings are the
 * bytes that the node sent: pass them through json_text() or text_append(). */
#ifndef MPIPROF_MODEL_H
#define MPIPROF_MODEL_H

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/bundle.h"

/* For qsort(): -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct place;

struct node {
    const char *host;
    guint index;       /* in job.nodes */
    GHashTable *ranks; /* private: see node_find_rank() */
};

/* A figure with its 95% interval. `value` is NAN if it was not measured, and `low` equals `high`
 * if it is no estimate. */
struct estimate {
    double value, low, high;
};

/* The POP efficiencies of a set of ranks. */
struct efficiency {
    struct estimate parallel, load_balance, communication;
};

struct executable {
    const char *path;
    const char *name; /* the base name, or the path where two would be alike */
    guint index;      /* in run.executables */
    GPtrArray *ranks; /* struct rank, ascending */
    guint sampled;

    /* Set before any section's `describe`: */
    struct estimate mpi_seconds;
    struct efficiency efficiency;

    struct sample *sample; /* private */
};

/* Where a rank that did not finish stood. Of several threads, the longest in a call. */
struct open_call {
    const char *name;          /* NULL: the rank was in no call */
    int32_t peer;              /* a world rank or a PEER_ value */
    bool polling;              /* it was repeating this poll */
    bool before_first_death;   /* see bundle_open_call */
    double seconds;            /* how long it had lasted, at least; NAN if unknown */
    const struct place *place; /* outside MPI, that of its last call; NULL if unknown */
};

/* What the collector saw of a rank, before any correction. */
struct looks {
    uint32_t count;  /* 0: none, and nothing below is set */
    float effective; /* so many looks of equal weight would be as precise */
    float share;     /* of the time in MPI */
    float late_share;
    float bin_seconds; /* bin i starts at rank.began + i * bin_seconds */
    uint32_t bins;
    uint8_t percent_inside[BUNDLE_SERIES_BINS]; /* or BUNDLE_SERIES_NO_LOOK */
};

/* One rank's use of one call. */
struct rank_call {
    uint64_t count;
    /* Timed if the rank is sampled, else from its looks. NAN if it has neither. */
    float seconds;
    uint16_t call; /* an index into job.calls */
};

struct rank {
    struct run *run;
    struct node *node;
    struct executable *executable;
    guint index; /* dense over the whole job, below job.rank_count: for a section's own arrays */
    int32_t rank;
    int32_t pid;
    uint32_t flags;      /* enum rank_flag */
    uint64_t started_at; /* with the node and pid, this names the process: see bundle_rank */
    uint32_t state;      /* enum rank_state */
    bool finished;       /* it reached MPI_Finalize; in a run without MPI, its exit handlers */
    double began;        /* MPI_Init returned; without MPI, the process started */
    double ended;        /* MPI_Finalize was entered, or the process was last seen */
    double seconds;      /* between the two, without pauses; 0 if only others got through Init */
    double idle_seconds; /* bundle_rank.idle_ns; NAN if unknown */
    double cores;        /* 1, unless a section's `read` knows that the rank held more or fewer */
    bool mostly_slept, has_busy_threads; /* false unless a section's `read` knows otherwise */

    /* Set before any section's `describe`: */
    double mpi_seconds;  /* NAN if not measured */
    double mpi_variance; /* of mpi_seconds; 0 if every call was timed */
    /* seconds - mpi_seconds, drawn towards the like ranks' mean as far as the difference may be
     * noise. Compare ranks by this: the largest of many raw figures is too large. */
    double compute_seconds;
    bool dozes; /* it mostly slept between polls, so its compute_seconds are no work */
    struct open_call open_call;
    guint call_count;
    struct rank_call *calls;
    struct looks looks;

    struct process *process; /* private */
    struct timings *timings; /* private */
};

/* By what factor looks overstate the odds that a rank is in MPI, as its logarithm. */
struct look_bias {
    double log_odds, variance;
    double dispersion;   /* how much more than by chance the looks of timed ranks vary: 1 or more */
    struct estimate gap; /* the same as a share of the timed ranks' time; NAN without them */
};

struct run {
    struct job *job;
    guint number; /* from 1, in job.runs' order */
    uint64_t world_key;
    uint32_t step_id;      /* UINT32_MAX if none */
    int32_t size;          /* of the world */
    int32_t launcher_size; /* -1 if unknown */
    int32_t first_task;    /* the launcher's number for its first rank; -1 if unknown */
    uint32_t abi;          /* enum mpi_abi */
    const char *library;
    const char *plan;       /* as plan_format() writes it; "" if unknown */
    bool has_mpi;           /* some rank returned from MPI_Init */
    bool complete;          /* no rank is missing, and each reached MPI_Finalize */
    double began, ended;    /* the earliest and the latest of its ranks */
    double seconds;         /* the longest of its ranks */
    GPtrArray *ranks;       /* struct rank, ascending; only those that delivered data */
    GPtrArray *executables; /* by their first rank */

    /* Set before any section's `describe`: */
    struct estimate mpi_seconds;
    struct efficiency efficiency;
    struct look_bias look_bias;
    /* Much time went to MPI, but other threads of those ranks may have computed meanwhile. */
    bool may_overlap;

    GPtrArray *regions; /* private */
};

struct job {
    const char *results;     /* the results folder */
    GPtrArray *nodes;        /* struct node, by host name */
    GPtrArray *runs;         /* struct run, by start */
    guint rank_count;        /* over all runs */
    GPtrArray *problems;     /* text: what could not be read */
    struct symbols *symbols; /* one cache for all sections */

    struct bundle_reader *reader; /* holds the strings, calls and modules of all bundles */

    /* Those that ranks made, by bundle_call_index(). Set before any section's `describe`. */
    const struct call_info *calls[BUNDLE_CALL_LIMIT];
    guint call_limit; /* above every such index */

    GHashTable *interned;      /* private */
    GHashTable *nodes_by_host; /* private */
    GPtrArray *bundle_paths;   /* private */
    GPtrArray *processes;      /* private */
};

/* A rank that used less of a core than this was not computing. */
#define ASLEEP_SHARE 0.05

/* Whether its compute_seconds can be set against other ranks'. */
static inline bool rank_has_load(const struct rank *rank)
{
    return !isnan(rank->compute_seconds) && !rank->dozes;
}

static inline bool rank_is_sampled(const struct rank *rank)
{
    return (rank->flags & RANK_SAMPLED) != 0;
}

/* NULL if that rank delivered no data. A binary search. */
struct rank *run_find_rank(const struct run *run, int32_t rank);

#endif
