/* The records of a node's trace file, RESULTS/nodes/HOST.trace, which is laid out like a bundle.
 *
 * A frame stands alone: one TRACE_RECORD_PROCESS, the definitions that its events use, and one
 * TRACE_RECORD_CHUNK. Definitions are keyed by the numbers in the events, which hold for that
 * process. After a kill, events may be stored twice; `first` tells. */
#ifndef MPIPROF_TRACE_RECORDS_H
#define MPIPROF_TRACE_RECORDS_H

#include "common/bundle.h"
#include "common/trace_chunk.h"

#define TRACE_SUFFIX ".trace"

/* A flag of a TRACE_CALL that only the collector sets: the process died in this call. */
#define TRACE_IS_UNFINISHED (1 << 7)

enum trace_record_id {
    TRACE_RECORD_PROCESS = BUNDLE_TRACE_FIRST,
    TRACE_RECORD_CALL,
    TRACE_RECORD_SITE,
    TRACE_RECORD_COMM,
    TRACE_RECORD_DATATYPE,
    TRACE_RECORD_CHUNK,
};

/* Fields without a comment are those of struct rank_header. */
struct trace_process_record {
    uint64_t world_key;
    int32_t rank, size, pid;
    uint32_t clock;
    const char *executable;
    struct clock_anchor started;
    struct clock_anchor written; /* when this frame was made */
    uint64_t init_entered, init_returned;
};

struct trace_call_record {
    uint32_t key;
    const struct call_info *call;
};

struct trace_site_record {
    uint32_t key;
    struct bundle_stack stack;
};

struct trace_comm_record {
    uint32_t key;
    uint64_t id;
    int32_t size, remote_size, rank;
    const struct call_info *made_by;
    const char *name;
};

struct trace_datatype_record {
    uint32_t key;
    uint64_t size;
    const char *name;
};

struct trace_chunk_record {
    uint32_t thread; /* a key; readers number a process's threads in its order */
    uint64_t first;  /* how many events of that thread came before these */
    bool last;       /* the process has ended, and this thread has no more */
    struct trace_chunk chunk;
};

extern const struct bundle_type trace_process_type, trace_call_type, trace_site_type,
    trace_comm_type, trace_datatype_type, trace_chunk_type;

#endif
