/* What the two halves of the OTF2 export share. OTF2 knows no ranks that are left out, so the
 * archive's communicators hold just the exported ones, in their true order. */
#ifndef MPIPROF_TRACE_OTF2_ARCHIVE_H
#define MPIPROF_TRACE_OTF2_ARCHIVE_H

#include <otf2/otf2.h>

#include "aggregator/trace/run.h"

#define OTF2_SITE_ATTRIBUTE 0

struct exported_rank {
    const struct trace_rank *rank;
    const struct traced_process *process;
    OTF2_LocationRef first_location; /* its threads follow */
};

struct exported_comm {
    GArray *members;       /* uint64_t: places in `ranks`, by rank in the communicator */
    GHashTable *positions; /* from a world rank to its place in `members` */
};

/* Regions, communicators and the strings of call sites are numbered as the trace's definitions. */
struct exported_run {
    struct trace *trace;
    OTF2_Archive *archive;
    GArray *ranks;
    guint *places; /* in `ranks`, of each of the trace's processes that is exported */
    struct exported_comm *comms;
    uint64_t locations, *event_counts;
    int64_t first_time, last_time;
    bool has_inferred_messages;
};

/* Chooses the ranks and forms the communicators. */
void exported_run_init(struct exported_run *run, struct trace *trace,
                       const struct trace_selection *selection);
void exported_run_clear(struct exported_run *run);

/* The rank must be one that is exported. */
const struct exported_rank *exported_run_rank(const struct exported_run *run, int32_t rank);

/* OTF2_UNDEFINED_UINT32 if that rank is not in the archive's communicator. */
uint32_t exported_run_position(const struct exported_run *run, const struct trace_comm *comm,
                               int32_t rank);

/* After the events. */
void exported_run_write_definitions(const struct exported_run *run);

#endif
