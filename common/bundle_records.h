/* The records that the collector writes for every rank. docs/formats.md gives their bytes.
 *
 * A frame holds whole ranks. A BUNDLE_RANK record is followed by all that belongs to that rank, in
 * the order of the ids below, and then by the probes' records for it.
 *
 * Durations are nanoseconds. Instants (`*_at`) are CLOCK_MONOTONIC nanoseconds of the node, and 0
 * for "never". Peers are world ranks or PEER_*. Regions, stacks and communicators are numbered from
 * 1 in the order of their records, anew for each rank; 0 is "none". A threaded rank may have
 * several records for one site, pair, region or histogram: add them up. */
#ifndef MPIPROF_BUNDLE_RECORDS_H
#define MPIPROF_BUNDLE_RECORDS_H

#include "common/bundle_codec.h"
#include "common/rank_file.h"

enum bundle_record_id {
    /* 1 to 7 define strings, calls and modules; the reader keeps them to itself. */
    BUNDLE_RANK = 8,
    BUNDLE_CALLS,
    BUNDLE_LOOKS,
    BUNDLE_REGION,
    BUNDLE_STACK,
    BUNDLE_SITE,
    BUNDLE_PAIR,
    BUNDLE_SIZES,
    BUNDLE_COMM,
    BUNDLE_OPEN_CALL,
    BUNDLE_NOTE, /* anywhere in a frame; belongs to no rank */

    /* Each probe defines its own records, in a range of 16 ids. */
    BUNDLE_HOTSPOTS_FIRST = 32,
    BUNDLE_COUNTERS_FIRST = 48,
    BUNDLE_PLACEMENT_FIRST = 64,
    BUNDLE_TRACE_FIRST = 80,
};

/* How much of a rank's life a collector saw. */
enum bundle_watch {
    WATCH_MISSING, /* none ran: the counts are exact, but there are no looks */
    WATCH_CUT,     /* it was killed, perhaps with the rank: see bundle_looks.until_at */
    WATCH_WHOLE,
};

enum bundle_end {
    END_EXITED,   /* the process ran its exit handlers */
    END_SEEN,     /* it was killed or called exec, and the collector saw when */
    END_AT_LEAST, /* nobody saw it end: ended_at is its last sign of life */
};

/* Fields without a comment are those of struct rank_header. */
struct bundle_rank {
    uint64_t world_key;
    int32_t rank, size;
    int32_t launcher_rank, launcher_size;
    int32_t pid; /* a record that repeats node, pid and started_at is a copy: drop it */
    uint32_t step_id;
    uint32_t state; /* enum rank_state: complete from RANK_FINALIZING on */
    uint32_t flags; /* enum rank_flag */
    uint32_t abi;
    uint32_t lanes; /* the most threads that used MPI at one time */
    uint32_t watch; /* enum bundle_watch */
    uint32_t end;   /* enum bundle_end */
    const char *executable, *library;
    const char *plan; /* as plan_format() writes it; "" if unknown */

    uint64_t started_realtime_ns; /* started_at on CLOCK_REALTIME */
    uint64_t started_at;
    uint64_t init_entered_at, init_returned_at;
    uint64_t finalize_entered_at, finalize_returned_at;
    uint64_t ended_at;
    uint64_t paused_ns; /* with a pause that never ended */

    /* Of a rank that did not reach MPI_Finalize: how long before ended_at it last entered or left
     * a call other than a poll. At least that long, and only if `idle_known`. */
    uint64_t idle_ns;
    bool idle_known;

    uint64_t cpu_ns, cpu_ns_at_init, peak_memory_bytes; /* cpu_ns and the peak need END_EXITED */
};

/* Every call that the rank entered, all threads together. */
struct bundle_calls {
    uint32_t length;
    struct bundle_call_count {
        const struct call_info *call;
        uint64_t count;     /* exact; with a call that never returned */
        uint64_t looked_ns; /* its part of bundle_looks.inside_ns */
    } calls[CALL_ID_LIMIT];
};

#define BUNDLE_SERIES_BINS 64
#define BUNDLE_SERIES_NO_LOOK 255

/* What the collector saw between init_returned_at and finalize_entered_at, outside pauses. Absent
 * if there was no look. Looks get rarer as a run gets long, so each is weighted by the time it
 * stands for: the MPI share p is inside_ns / looked_ns, with variance p(1-p) / effective_looks.
 * A rank that communicates very often gets few, heavy looks (sampler/collector/vantage.h).
 * Multiply shares by the run's length: looked_ns is only close to it. */
struct bundle_looks {
    uint64_t looks, looks_inside;
    uint64_t looked_ns, inside_ns;
    uint64_t effective_looks;
    uint64_t from_at, until_at; /* the first look and the last */

    /* On a busy core the collector may only get to run when MPI yields, which favours "inside". */
    uint64_t lateness_ns;       /* summed over the looks */
    uint64_t late_looks;        /* those that came over 0.5 ms late */
    uint64_t late_looks_inside; /* ... and found the rank inside MPI */

    /* Bin i starts at init_returned_at + i * bin_ns. */
    uint64_t bin_ns;
    uint32_t bins;
    uint8_t percent_inside[BUNDLE_SERIES_BINS]; /* 0 to 100, or BUNDLE_SERIES_NO_LOOK */
};

/* One thread's use of a region. All figures are without the regions inside it. */
struct bundle_region {
    const char *name;
    uint32_t parent; /* below its own number */
    uint64_t visits;
    uint64_t ns;                   /* with a visit that never ended */
    uint64_t looked_ns, inside_ns; /* as in bundle_looks */
};

#define BUNDLE_STACK_LIMIT 256

struct bundle_stack {
    uint32_t depth;
    struct bundle_location frames[BUNDLE_STACK_LIMIT]; /* return addresses, the site's first */
};

enum bundle_site_kind {
    SITE_PLAIN,
    SITE_OTHER,      /* what a full table could not hold; `where` is empty */
    SITE_UNFINISHED, /* the time of a call that never returned; `count` is 1 */
};

/* Sampled ranks only, like the three records after it. See struct site_row. */
struct bundle_site {
    const struct call_info *call;
    struct bundle_location where; /* a return address */
    uint32_t kind;                /* enum bundle_site_kind */
    uint32_t region, stack;
    uint64_t count, ns, max_ns;
    uint64_t bytes_sent, bytes_received;
    uint64_t failed_polls;
    double ns_variance; /* of `ns`, where that is an estimate */
};

struct bundle_pair {
    int32_t peer; /* PEER_UNKNOWN for what a full table could not hold */
    uint64_t messages_sent, bytes_sent;
    uint64_t messages_received, bytes_received;
};

struct bundle_sizes {
    const struct call_info *call;
    uint64_t bins[SIZE_BINS];
};

/* A communicator (struct comm_row) with its use by all threads. */
struct bundle_comm {
    uint64_t id;
    int32_t size; /* 0: this is what a full table could not hold */
    int32_t remote_size, rank, leader;
    const struct call_info *made_by;
    const char *name;
    uint64_t calls, ns, bytes_sent, bytes_received;
};

/* Where one thread stood when a rank ended without reaching MPI_Finalize. */
struct bundle_open_call {
    uint32_t lane;
    const struct call_info *call; /* NULL outside MPI; `where` is then its last call's site */
    int32_t peer;
    struct bundle_location where;
    uint64_t for_ns; /* at least this long, up to ended_at; only if `for_known` */
    bool for_known;
    bool polling; /* it was repeating `call`, a poll, and made no other call for `for_ns` */
    /* This, and the rank's idle_ns, are from the moment when the first rank of its run died on this
     * node: the thread had been stuck, and only the job's end moved it. */
    bool before_first_death;
};

/* Something that was lost on this node, for the report's list of what was not measured. */
struct bundle_note {
    const char *text;
};

extern const struct bundle_type bundle_rank_type, bundle_calls_type, bundle_looks_type,
    bundle_region_type, bundle_stack_type, bundle_site_type, bundle_pair_type, bundle_sizes_type,
    bundle_comm_type, bundle_open_call_type, bundle_note_type;

#endif
