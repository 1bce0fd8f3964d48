/* Which processes and runs a job's trace files hold, and where their frames are. */
#ifndef MPIPROF_TRACE_INDEX_H
#define MPIPROF_TRACE_INDEX_H

#include <glib.h>

#include "aggregator/model.h"
#include "common/trace_records.h"

struct frame_place {
    const char *path;
    uint64_t offset;
    uint64_t first;
};

struct indexed_thread {
    uint32_t key;
    GArray *frames; /* struct frame_place, by `first` */
    bool closed;    /* its last frame is there */
};

struct indexed_process {
    const char *host;
    struct trace_process_record record; /* of its latest frame */
    GArray *anchors;                    /* struct clock_anchor, some seconds apart */
    GArray *threads;                    /* struct indexed_thread, by key */
    uint64_t first_tick, last_tick;     /* of its events; UINT64_MAX and 0 if it has none */
    uint64_t last_busy_tick;            /* ... without a final gap or hang */
};

struct indexed_run {
    guint number;         /* as in the report */
    GPtrArray *processes; /* by rank */
    guint untraced;       /* sampled ranks that have a profile, but no frame */
};

struct trace_index {
    struct bundle_reader *reader;
    const char *open_path;
    GPtrArray *paths;
    GPtrArray *processes;
    GPtrArray *runs;     /* struct indexed_run, by number */
    GPtrArray *problems; /* text: what could not be read */
};

/* A folder without trace files gives an index without runs. `job` may be NULL. */
struct trace_index *trace_index_load(const char *results_folder, const struct job *job);
void trace_index_destroy(struct trace_index *index);

/* NULL if that run was not traced. Number 0 stands for the first that was. */
const struct indexed_run *trace_index_find_run(const struct trace_index *index, size_t number);

/* Leaves index->reader so that bundle_next() gives that frame's first record. */
int trace_index_seek(struct trace_index *index, const struct frame_place *place,
                     struct error *error);

#endif
