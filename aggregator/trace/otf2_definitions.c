#include "config.h"

#ifdef HAVE_OTF2
#include "aggregator/trace/otf2_archive.h"
#include "aggregator/trace/wording.h"

#define LOCATIONS_GROUP 0

struct comm_member {
    int32_t comm_rank, rank;
    uint64_t place;
};

static const struct exported_rank *rank_at(const struct exported_run *run, guint i)
{
    return &g_array_index(run->ranks, struct exported_rank, i);
}

static int compare_members(const void *a, const void *b)
{
    const struct comm_member *left = a, *right = b;
    return COMPARE(left->comm_rank, right->comm_rank);
}

static void form_comms(struct exported_run *run)
{
    const guint comm_count = run->trace->comms->len;
    GArray **found = g_new(GArray *, comm_count);
    for (guint c = 0; c < comm_count; c++)
        found[c] = g_array_new(FALSE, FALSE, sizeof(struct comm_member));
    for (guint i = 0; i < run->ranks->len; i++) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, rank_at(run, i)->process->memberships);
        for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
            const struct membership *membership = value;
            const struct comm_member member = {membership->rank, rank_at(run, i)->rank->rank, i};
            g_array_append_val(found[membership->comm->index], member);
        }
    }
    run->comms = g_new(struct exported_comm, comm_count);
    for (guint c = 0; c < comm_count; c++) {
        struct exported_comm *comm = &run->comms[c];
        comm->members = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        comm->positions = g_hash_table_new(NULL, NULL);
        g_array_sort(found[c], compare_members);
        for (guint m = 0; m < found[c]->len; m++) {
            const struct comm_member *member = &g_array_index(found[c], struct comm_member, m);
            g_array_append_val(comm->members, member->place);
            g_hash_table_insert(comm->positions, GINT_TO_POINTER(member->rank),
                                GUINT_TO_POINTER(m));
        }
        g_array_unref(found[c]);
    }
    g_free(found);
}

void exported_run_init(struct exported_run *run, struct trace *trace,
                       const struct trace_selection *selection)
{
    *run = (struct exported_run){
        .trace = trace,
        .ranks = g_array_new(FALSE, FALSE, sizeof(struct exported_rank)),
        .places = g_new0(guint, trace->summary.rank_count),
        .first_time = INT64_MAX,
    };
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        const struct exported_rank rank = {&trace->summary.ranks[i], &trace->processes[i],
                                           run->locations};
        if (trace_selects_rank(selection, rank.rank->rank)) {
            run->places[i] = run->ranks->len;
            g_array_append_val(run->ranks, rank);
            run->locations += rank.rank->threads;
        }
    }
    run->event_counts = g_new0(uint64_t, run->locations);
    form_comms(run);
}

void exported_run_clear(struct exported_run *run)
{
    for (guint c = 0; c < run->trace->comms->len; c++) {
        g_array_unref(run->comms[c].members);
        g_hash_table_destroy(run->comms[c].positions);
    }
    g_free(run->comms);
    g_free(run->event_counts);
    g_free(run->places);
    g_array_unref(run->ranks);
}

const struct exported_rank *exported_run_rank(const struct exported_run *run, int32_t rank)
{
    return rank_at(run, run->places[trace_process(run->trace, rank) - run->trace->processes]);
}

uint32_t exported_run_position(const struct exported_run *run, const struct trace_comm *comm,
                               int32_t rank)
{
    void *position;
    if (comm == NULL || !g_hash_table_lookup_extended(run->comms[comm->index].positions,
                                                      GINT_TO_POINTER(rank), NULL, &position))
        return OTF2_UNDEFINED_UINT32;
    return GPOINTER_TO_UINT(position);
}

struct definer {
    const struct exported_run *run;
    OTF2_GlobalDefWriter *writer;
    OTF2_StringRef strings;
};

G_GNUC_PRINTF(2, 3)
static OTF2_StringRef define_string(struct definer *definer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    OTF2_GlobalDefWriter_WriteString(definer->writer, definer->strings, text);
    return definer->strings++;
}

static OTF2_RegionRole role_of(const struct call_info *call)
{
    static const OTF2_RegionRole of_pattern[] = {
        [PATTERN_NONE] = OTF2_REGION_ROLE_COLL_OTHER,
        [PATTERN_BARRIER] = OTF2_REGION_ROLE_BARRIER,
        [PATTERN_ALL_TO_ALL] = OTF2_REGION_ROLE_COLL_ALL2ALL,
        [PATTERN_ONE_TO_ALL] = OTF2_REGION_ROLE_COLL_ONE2ALL,
        [PATTERN_ALL_TO_ONE] = OTF2_REGION_ROLE_COLL_ALL2ONE,
        [PATTERN_SCAN] = OTF2_REGION_ROLE_COLL_OTHER,
        [PATTERN_NEIGHBOURS] = OTF2_REGION_ROLE_COLL_OTHER,
    };
    switch (call->family) {
    case FAMILY_POINT_TO_POINT:
        return OTF2_REGION_ROLE_POINT2POINT;
    case FAMILY_COLLECTIVE:
        return of_pattern[call->pattern];
    case FAMILY_ONE_SIDED:
        return OTF2_REGION_ROLE_RMA;
    case FAMILY_IO:
        return OTF2_REGION_ROLE_FILE_IO;
    default:
        return OTF2_REGION_ROLE_FUNCTION;
    }
}

static void define_code(struct definer *definer)
{
    const struct trace *trace = definer->run->trace;
    for (guint i = 0; i < trace->stacks->len; i++) {
        g_autoptr(GString) site = g_string_new(NULL);
        append_frame(site, ((struct trace_stack *)trace->stacks->pdata[i])->frames);
        define_string(definer, "%s", site->str);
    }
    OTF2_StringRef label = define_string(definer, "call site");
    OTF2_GlobalDefWriter_WriteAttribute(definer->writer, OTF2_SITE_ATTRIBUTE, label, label,
                                        OTF2_TYPE_STRING);
    OTF2_StringRef mpi = define_string(definer, "MPI");
    for (guint i = 0; i < trace->calls->len; i++) {
        const struct call_info *call = &((struct trace_call *)trace->calls->pdata[i])->info;
        OTF2_StringRef name = define_string(definer, "%s", call->name);
        OTF2_GlobalDefWriter_WriteRegion(definer->writer, i, name, name, name, role_of(call),
                                         OTF2_PARADIGM_MPI, OTF2_REGION_FLAG_NONE, mpi, 0, 0);
    }
}

static void define_nodes(struct definer *definer)
{
    const GPtrArray *clocks = definer->run->trace->clocks;
    OTF2_StringRef machine = define_string(definer, "machine");
    OTF2_StringRef node = define_string(definer, "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->writer, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (guint i = 0; i < clocks->len; i++) {
        const struct node_clock *clock = clocks->pdata[i];
        OTF2_GlobalDefWriter_WriteSystemTreeNode(
            definer->writer, i + 1, define_string(definer, "%s", clock->host), node, 0);
    }
}

static void define_ranks(struct definer *definer)
{
    const struct exported_run *run = definer->run;
    uint64_t *main_threads = g_new(uint64_t, run->ranks->len);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct exported_rank *rank = rank_at(run, i);
        OTF2_GlobalDefWriter_WriteLocationGroup(
            definer->writer, i, define_string(definer, "rank %d", rank->rank->rank),
            OTF2_LOCATION_GROUP_TYPE_PROCESS, rank->process->node + 1,
            OTF2_UNDEFINED_LOCATION_GROUP);
        for (uint32_t thread = 0; thread < rank->rank->threads; thread++) {
            OTF2_LocationRef location = rank->first_location + thread;
            OTF2_GlobalDefWriter_WriteLocation(
                definer->writer, location,
                define_string(definer, "rank %d thread %u", rank->rank->rank, thread),
                OTF2_LOCATION_TYPE_CPU_THREAD, run->event_counts[location], i);
        }
        main_threads[i] = rank->first_location;
    }
    OTF2_GlobalDefWriter_WriteGroup(definer->writer, LOCATIONS_GROUP,
                                    define_string(definer, "ranks"), OTF2_GROUP_TYPE_COMM_LOCATIONS,
                                    OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, run->ranks->len,
                                    main_threads);
    g_free(main_threads);
}

static void define_comms(struct definer *definer)
{
    const GPtrArray *comms = definer->run->trace->comms;
    for (guint c = 0; c < comms->len; c++) {
        const GArray *members = definer->run->comms[c].members;
        OTF2_StringRef name =
            define_string(definer, "%s", ((struct trace_comm *)comms->pdata[c])->name);
        OTF2_GroupRef group = LOCATIONS_GROUP + 1 + c;
        OTF2_GlobalDefWriter_WriteGroup(definer->writer, group, name, OTF2_GROUP_TYPE_COMM_GROUP,
                                        OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, members->len,
                                        (const uint64_t *)(void *)members->data);
        OTF2_GlobalDefWriter_WriteComm(definer->writer, c, name, group, OTF2_UNDEFINED_COMM,
                                       OTF2_COMM_FLAG_NONE);
    }
}

void exported_run_write_definitions(const struct exported_run *run)
{
    /* Readers expect a file of local definitions for each location, if only an empty one. */
    OTF2_Archive_OpenDefFiles(run->archive);
    for (OTF2_LocationRef location = 0; location < run->locations; location++)
        OTF2_Archive_CloseDefWriter(run->archive,
                                    OTF2_Archive_GetDefWriter(run->archive, location));
    OTF2_Archive_CloseDefFiles(run->archive);

    struct definer definer = {run, OTF2_Archive_GetGlobalDefWriter(run->archive), 0};
    int64_t first_time = MIN(run->first_time, run->last_time);
    OTF2_GlobalDefWriter_WriteClockProperties(definer.writer, 1000000000, first_time,
                                              run->last_time - first_time + 1,
                                              OTF2_UNDEFINED_TIMESTAMP);
    define_code(&definer);
    define_nodes(&definer);
    define_ranks(&definer);
    define_comms(&definer);
}
#endif
