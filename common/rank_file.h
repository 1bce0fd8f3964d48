/* A rank's memory-mapped file in node scratch: a header, then rows that are only ever appended.
 *
 * The rank updates rows in place, and the collector reads them while it runs and after it died.
 * The file never leaves its node, so it is in native layout; bundles are the stored format.
 *
 * - A row refers to another by its byte offset in the file (a row_ref); 0 is "none".
 * - A row's size is stored first and its type last. A reader skips rows of type 0 or of an
 *   unknown type, and ROW_ALIGNMENT bytes where the size is still 0.
 * - The file grows, and is never shorter than header.used.
 * - The mapping holds a shared flock(). Once an exclusive one succeeds, the process has ended or
 *   called exec, and the file is final.
 * - A lane is one thread's part of the tables. It passes to another thread when its own ends.
 *   Lanes have separate rows for the same site, peer or region, and one lane may have several:
 *   readers add them up.
 * - Times are ticks of header.clock. Ranks are world ranks. */
#ifndef MPIPROF_RANK_FILE_H
#define MPIPROF_RANK_FILE_H

#include <stdint.h>

#include "common/calls.h"
#include "common/clock.h"

#define RANK_FILE_MAGIC 0x4b4e41524649504dULL /* "MPIFRANK" */
#define RANK_FILE_VERSION 1
#define RANK_FILE_MAX_BYTES (64U << 20)
#define ROW_ALIGNMENT 64

typedef uint32_t row_ref;

/* What a peer can be, other than a world rank. */
enum {
    PEER_NONE = -1,    /* the call has none, or it is MPI_PROC_NULL */
    PEER_ANY = -2,     /* a wildcard that has not been matched */
    PEER_OUTSIDE = -3, /* a process of another world */
    PEER_UNKNOWN = -4, /* not translated, or the "other" row of a full table */
};
#define TAG_ANY (-1)

enum rank_state {
    RANK_STARTED,    /* MPI is not initialised, and may never be */
    RANK_RUNNING,    /* MPI_Init or the first MPI_Session_init has returned */
    RANK_FINALIZING, /* MPI_Finalize was entered: the rank's record is complete */
    RANK_FINALIZED,
};

/* Stored in bundles: add to the end. */
enum mpi_abi {
    ABI_UNKNOWN, /* calls are counted and watched only; rank and size are the launcher's */
    ABI_OPEN_MPI,
    ABI_MPICH,
    ABI_STANDARD,
};

/* Bits of header.flags. Stored in bundles: add to the end. */
enum rank_flag {
    RANK_SAMPLED = 1 << 0,             /* from the launcher's rank and size until RANK_RUNNING */
    RANK_THREADED = 1 << 1,            /* MPI_THREAD_MULTIPLE: the lanes' MPI times may overlap */
    RANK_SESSIONS = 1 << 2,            /* started by MPI_Session_init */
    RANK_SPAWNED = 1 << 3,             /* started by MPI_Comm_spawn */
    RANK_LINKS_MPI = 1 << 4,           /* a shared MPI library was loaded at start or at exit */
    RANK_SITES_FULL = 1 << 5,          /* some figures are in other_row.sites */
    RANK_PAIRS_FULL = 1 << 6,          /* ... in other_row.pair */
    RANK_COMMS_FULL = 1 << 7,          /* ... in other_row.comm */
    RANK_SIZES_FULL = 1 << 8,          /* some messages are in no histogram */
    RANK_REGIONS_FULL = 1 << 9,        /* some regions are part of the region around them */
    RANK_STACKS_FULL = 1 << 10,        /* some calls have a site but no stack */
    RANK_LANES_FULL = 1 << 11,         /* some threads' calls are only in header.laneless_counts */
    RANK_SCRATCH_FULL = 1 << 12,       /* the file could not grow */
    RANK_BYTES_MISSING = 1 << 13,      /* some received bytes were not counted */
    RANK_CHOSEN_BUT_WATCHED = 1 << 14, /* the plan chose it, but an unknown ABI or full scratch */
    RANK_ON_TOP = 1 << 15,             /* sampled as the first of its executable, not by the plan */
};

struct rank_header {
    uint64_t magic;
    uint32_t version;
    uint32_t calls_checksum; /* of the call table, to refuse the ids of another build */
    uint32_t first_row;
    uint32_t used; /* the end of the last row */

    uint32_t state; /* enum rank_state; stored after the fields that it makes valid */
    uint32_t flags;
    uint32_t abi;
    uint32_t clock; /* enum clock_kind */
    int32_t pid;
    int32_t rank; /* the launcher's word, or -1, until RANK_RUNNING; then MPI's */
    int32_t size;
    int32_t launcher_rank; /* -1 if unknown. A launcher_size above `size` shows a wrong --mpi */
    int32_t launcher_size;
    uint32_t step_id;   /* SLURM_STEP_ID, or UINT32_MAX */
    uint64_t world_key; /* equal on all ranks of a launch; a repeated (key, rank) is a new run */

    struct clock_anchor started; /* when the file was made */
    uint64_t init_entered;
    uint64_t init_returned;    /* the run lasts from here ... */
    uint64_t finalize_entered; /* ... to here; 0 if it never came */
    uint64_t finalize_returned;
    uint64_t exited; /* 0 unless exit handlers ran. The three figures below come with it */
    uint64_t cpu_ns;
    uint64_t peak_memory_bytes;
    uint64_t cpu_ns_at_init;

    uint64_t paused_since; /* 0 unless MPI_Pcontrol(0) is in force: nothing is recorded then */
    uint64_t paused_ticks; /* of the pauses that have ended */

    char library[128];     /* the first line of MPI_Get_library_version */
    char executable[1024]; /* /proc/self/exe */

    uint64_t laneless_counts[CALL_ID_LIMIT];
};

enum row_type {
    ROW_LANE = 1,
    ROW_MODULE,
    ROW_SITE,
    ROW_STACK,
    ROW_PAIR,
    ROW_SIZES,
    ROW_COMM,
    ROW_COMM_USE,
    ROW_REGION,
    ROW_OTHER,
    ROW_DATATYPE,
    ROW_TRACE_RING,
    ROW_PLAN,
};

struct row_head {
    uint32_t size; /* with this head; a multiple of ROW_ALIGNMENT */
    uint32_t type;
};

/* The value of ENV_PLAN. It is there before the file gets its name. */
struct plan_row {
    struct row_head head;
    char text[];
};

/* All that a watched rank keeps. The sum of `counts` rises with every call, so an unchanged
 * counts[call] with an unchanged `open` means that the thread is still in the same call. */
struct lane_row {
    struct row_head head;
    uint64_t open;     /* 0 outside MPI; else see lane_open_call() and lane_open_peer() */
    uint64_t site;     /* return address of the open or last call, above any language binding */
    uint64_t frame;    /* for the rank's own use */
    uint64_t entered;  /* sampled ranks: start of the open call, which no row holds yet; else 0 */
    row_ref region;    /* the innermost open region */
    int32_t thread_id; /* 0 while no thread has this lane */
    uint64_t region_since;          /* the time since then is not yet in that region's row */
    uint64_t counts[CALL_ID_LIMIT]; /* calls entered, the open one included */
};

static inline uint32_t lane_open_call(uint64_t open)
{
    return (uint16_t)open;
}

static inline int32_t lane_open_peer(uint64_t open)
{
    return (int32_t)(open >> 32);
}

/* Written for all that is loaded when MPI_Init returns, and later as sites need them. Of two
 * rows that hold an address, the later counts. An address minus `bias` is the ELF file's. */
struct module_row {
    struct row_head head;
    uint64_t start, end, bias;
    uint32_t build_id_size;
    uint8_t build_id[36];
    char path[];
};

struct site_figures {
    uint64_t count; /* calls that have returned */
    uint64_t ticks;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    uint64_t max_ticks;
    uint64_t failed_polls; /* part of count */
    double ticks_variance; /* 0 unless `ticks` is an estimate from timing one poll in N */
};

/* One call from one place, in one region, under one stack. Bytes belong to the call that started
 * the transfer. A collective's bytes are those of this rank's significant buffers. */
struct site_row {
    struct row_head head;
    struct site_figures figures;
    uint64_t address; /* a return address */
    uint32_t call;
    row_ref module; /* 0 for code in no file */
    row_ref region;
    row_ref stack;
};

struct stack_row {
    struct row_head head;
    uint64_t depth;
    uint64_t addresses[]; /* return addresses, starting with the site's */
};

/* Point-to-point traffic with one peer. */
struct pair_row {
    struct row_head head;
    int32_t peer;
    uint64_t messages_sent, bytes_sent;
    uint64_t messages_received, bytes_received;
};

/* Bin 0 counts empty transfers, bin k those of 2^(k-1) to 2^k - 1 bytes, the last all larger. */
#define SIZE_BINS 38
struct sizes_row {
    struct row_head head;
    uint32_t call;
    uint64_t bins[SIZE_BINS];
};

struct comm_row {
    struct row_head head;
    uint64_t id;         /* the same on all its members, and unique in the run */
    int32_t size;        /* of the local group */
    int32_t remote_size; /* 0 unless it is an intercommunicator */
    int32_t rank;        /* this process's, in the local group */
    int32_t leader;      /* the world rank of the local group's rank 0 */
    uint32_t made_by;    /* a call id; 0 for a predefined one */
    char name[64];       /* "" unless predefined or named by the program */
};

/* One lane's calls that name a communicator. Wait and Test name none. */
struct comm_use_row {
    struct row_head head;
    row_ref comm;
    uint64_t calls, ticks, bytes_sent, bytes_received;
};

/* Kept by watched ranks too. MPI time in a region is that of the sites that refer to it. */
struct region_row {
    struct row_head head;
    row_ref parent;
    uint64_t visits;
    uint64_t ticks; /* without the regions inside it */
    char name[96];
};

/* One for each sampled lane: what full tables could not hold, so that totals stay exact. */
struct other_row {
    struct row_head head;
    struct pair_row pair;
    struct comm_use_row comm;
    struct site_figures sites[CALL_ID_LIMIT];
};

struct datatype_row {
    struct row_head head;
    uint64_t size;
    char name[48]; /* "" for a derived type without one */
};

/* A call is one event of the first two kinds. The events after it, up to the next call, are its
 * parts; they repeat its site and times. A call and its parts become visible together. */
enum trace_kind {
    TRACE_CALL,   /* peer, tag, count, datatype, comm as passed; a collective's peer is its root */
    TRACE_POLLS,  /* `count` failed polls in a row, from the first to the last that was timed */
    TRACE_GAP,    /* `count` calls between start and end were lost, because the ring was full */
    TRACE_SENT,   /* part: a message left for peer */
    TRACE_POSTED, /* part: a receive was posted, or a message was claimed by a matched probe */
    TRACE_RECEIVED,  /* part: a message arrived, with its true peer, tag and bytes */
    TRACE_COMPLETED, /* part: a request ended that is no receive, or was freed */
    TRACE_CANCELLED, /* part: a request ended as cancelled */
    TRACE_STARTED,   /* part: a persistent request that is neither send nor receive was started */
    TRACE_CANCEL_ASKED, /* part: MPI_Cancel named this request */
};

/* Bits of trace_event.flags on a TRACE_CALL, which spare the commonest calls a part. */
enum trace_flag {
    TRACE_IS_SEND = 1 << 0,    /* the call is its own TRACE_SENT */
    TRACE_IS_POST = 1 << 1,    /* ... TRACE_POSTED */
    TRACE_IS_RECEIVE = 1 << 2, /* ... TRACE_RECEIVED, posted when the call started */
};

/* A collective's `tag` is the number of collectives that the rank called on that communicator
 * before, modulo 2^31. A TRACE_GAP with a count of 0 is a time in which nothing was recorded:
 * before the window, or in a pause.
 *
 * `request` is MPI's handle, or 0. Handles are reused, and finished sends may share one: an end
 * belongs to the oldest open start with its handle, and may have none (an inactive persistent
 * request, or a start outside the window). A receive without a request was posted by its own
 * call. A matched probe's `request` is the message handle, and so is that of the TRACE_RECEIVED
 * part that ends it, in MPI_Mrecv or at the completion of MPI_Imrecv. */
struct trace_event {
    uint64_t start, end;
    uint64_t request;
    uint64_t count;
    uint64_t bytes;
    row_ref site; /* 0 if the site table is full */
    row_ref comm;
    row_ref datatype;
    int32_t peer;
    int32_t tag;
    uint16_t call;
    uint8_t kind;
    uint8_t flags;
};

/* One lane's events. The rank writes events[written % capacity] and then raises `written`; the
 * collector raises `taken` when they are safe. `held` is a run of polls or a gap that is still
 * growing (if its count is not 0); it counts as the last event of a rank that has ended. */
struct trace_ring_row {
    struct row_head head;
    row_ref lane;
    uint32_t capacity; /* a power of two */
    uint64_t written;
    _Alignas(64) uint64_t taken;
    _Alignas(64) struct trace_event held;
    struct trace_event events[];
};

/* The value of header.calls_checksum in this build. */
uint32_t calls_checksum(void);

#endif
