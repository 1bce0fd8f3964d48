/* The inside of a struct trace: one run's processes, clocks and definitions. */
#ifndef MPIPROF_TRACE_RUN_H
#define MPIPROF_TRACE_RUN_H

#include "aggregator/symbols.h"
#include "aggregator/trace/index.h"
#include "aggregator/trace/node_clock.h"
#include "aggregator/trace/trace.h"

/* A process's place in a communicator. */
struct membership {
    struct trace_comm *comm;
    int32_t rank;
};

struct traced_process {
    const struct indexed_process *indexed;
    int32_t rank;
    uint32_t node; /* in trace.clocks */
    /* From the keys in its events to struct trace_call, trace_stack, membership, trace_datatype. */
    GHashTable *calls, *stacks, *memberships, *datatypes;
};

struct trace {
    struct trace_index *index;
    struct symbols *symbols;
    bool owns_index; /* and the symbols */
    struct trace_summary summary;

    struct traced_process *processes; /* as summary.ranks */
    GHashTable *process_of_rank;
    GPtrArray *clocks; /* struct node_clock; the first is the reference */
    int64_t origin;    /* on those clocks, of time 0 */
    int64_t violation; /* how far an arrival may still precede its sending, after alignment */

    GPtrArray *calls, *stacks, *comms, *datatypes; /* by their `index` */
    GHashTable *call_of_info, *stack_of_places, *comm_of_id, *datatype_of_name;
    GStringChunk *names;
};

/* Like trace_open(), for one who has the index and the symbols. Both must outlast the trace. */
struct trace *trace_open_indexed(struct trace_index *index, struct symbols *symbols,
                                 const struct indexed_run *run, struct error *error);

/* NULL if that rank was not traced. */
static inline struct traced_process *trace_process(const struct trace *trace, int32_t rank)
{
    return g_hash_table_lookup(trace->process_of_rank, GINT_TO_POINTER(rank));
}

/* On the clocks as they are, without the origin. */
struct trace_span {
    int64_t from, to;
    int64_t busy_to; /* without a final gap or hang */
};
struct trace_span trace_span(struct trace *trace);

bool trace_selects_rank(const struct trace_selection *selection, int32_t rank);

#endif
