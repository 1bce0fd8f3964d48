#include "config.h"

#include "aggregator/trace/export.h"

#ifndef HAVE_OTF2
int trace_write_otf2(struct trace *trace, const struct trace_selection *selection, const char *path,
                     bool force, struct error *error)
{
    (void)trace, (void)selection, (void)path, (void)force;
    return error_set(error, "this mpiprof was built without libotf2");
}
#else
#include <glib/gstdio.h>

#include "aggregator/output.h"
#include "aggregator/trace/call_spool.h"
#include "aggregator/trace/otf2_archive.h"
#include "aggregator/trace/replay.h"
#include "common/log.h"

#define ANCHOR_SUFFIX ".otf2"
/* libotf2 keeps a descriptor and a 4 MB buffer for each open location, so many are done in turns.
 * The trace is read in the first, which spools the calls of the others. */
#define RANKS_IN_A_TURN 128

/* The library reports each failure here, so that no call's result needs a look. */
struct failure {
    bool happened;
    struct error *error;
};

struct turn {
    struct exported_run *run;
    const struct trace_selection *selection;
    struct failure *failure;
    struct call_spool *spool; /* a pile for each turn */
    guint number;
    OTF2_EvtWriter **writers; /* by location */
    OTF2_AttributeList *attributes;
};

static OTF2_ErrorCode on_failure(void *data, const char *file G_GNUC_UNUSED,
                                 uint64_t line G_GNUC_UNUSED, const char *function G_GNUC_UNUSED,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    struct failure *failure = data;
    if (code > OTF2_SUCCESS && !failure->happened) {
        g_autofree char *text = g_strdup_vprintf(format != NULL ? format : "", arguments);
        error_set(failure->error, "cannot write the OTF2 archive: %s: %s",
                  OTF2_Error_GetDescription(code), text);
        failure->happened = true;
    }
    return code;
}

static OTF2_FlushType always_flush(void *data G_GNUC_UNUSED, OTF2_FileType type G_GNUC_UNUSED,
                                   OTF2_LocationRef location G_GNUC_UNUSED,
                                   void *caller G_GNUC_UNUSED, bool last G_GNUC_UNUSED)
{
    return OTF2_FLUSH;
}

/* Refusing a writer its second chunk makes it flush the first. */
static void *allocate_one_chunk(void *data G_GNUC_UNUSED, OTF2_FileType type G_GNUC_UNUSED,
                                OTF2_LocationRef location G_GNUC_UNUSED, void **chunk,
                                uint64_t size)
{
    return *chunk == NULL ? *chunk = g_malloc(size) : NULL;
}

static void free_chunk(void *data G_GNUC_UNUSED, OTF2_FileType type G_GNUC_UNUSED,
                       OTF2_LocationRef location G_GNUC_UNUSED, void **chunk,
                       bool last G_GNUC_UNUSED)
{
    g_free(g_steal_pointer(chunk));
}

static bool find_operation(const struct call_info *call, OTF2_CollectiveOp *operation)
{
    static const char *const names[] = {
        [OTF2_COLLECTIVE_OP_BARRIER] = "MPI_Barrier",
        [OTF2_COLLECTIVE_OP_BCAST] = "MPI_Bcast",
        [OTF2_COLLECTIVE_OP_GATHER] = "MPI_Gather",
        [OTF2_COLLECTIVE_OP_GATHERV] = "MPI_Gatherv",
        [OTF2_COLLECTIVE_OP_SCATTER] = "MPI_Scatter",
        [OTF2_COLLECTIVE_OP_SCATTERV] = "MPI_Scatterv",
        [OTF2_COLLECTIVE_OP_ALLGATHER] = "MPI_Allgather",
        [OTF2_COLLECTIVE_OP_ALLGATHERV] = "MPI_Allgatherv",
        [OTF2_COLLECTIVE_OP_ALLTOALL] = "MPI_Alltoall",
        [OTF2_COLLECTIVE_OP_ALLTOALLV] = "MPI_Alltoallv",
        [OTF2_COLLECTIVE_OP_ALLTOALLW] = "MPI_Alltoallw",
        [OTF2_COLLECTIVE_OP_ALLREDUCE] = "MPI_Allreduce",
        [OTF2_COLLECTIVE_OP_REDUCE] = "MPI_Reduce",
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER] = "MPI_Reduce_scatter",
        [OTF2_COLLECTIVE_OP_SCAN] = "MPI_Scan",
        [OTF2_COLLECTIVE_OP_EXSCAN] = "MPI_Exscan",
        [OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK] = "MPI_Reduce_scatter_block",
    };
    if (call->family != FAMILY_COLLECTIVE)
        return false;
    size_t length = strlen(call->name) - (g_str_has_suffix(call->name, "_c") ? 2 : 0);
    for (*operation = 0; *operation < G_N_ELEMENTS(names); ++*operation) {
        if (strncmp(call->name, names[*operation], length) == 0 &&
            names[*operation][length] == '\0')
            return true;
    }
    return false;
}

static void write_start(const struct turn *turn, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                        const struct timeline_part *part)
{
    uint32_t peer = exported_run_position(turn->run, part->comm, part->peer);
    if (part->kind == TRACE_POSTED && part->request != 0 &&
        (peer != OTF2_UNDEFINED_UINT32 || part->peer == PEER_ANY))
        OTF2_EvtWriter_MpiIrecvRequest(writer, NULL, time, part->request);
    if (part->kind != TRACE_SENT || peer == OTF2_UNDEFINED_UINT32 ||
        (int64_t)time < turn->selection->from)
        return;
    if (part->request == 0)
        OTF2_EvtWriter_MpiSend(writer, NULL, time, peer, part->comm->index, part->tag, part->bytes);
    else
        OTF2_EvtWriter_MpiIsend(writer, NULL, time, peer, part->comm->index, part->tag, part->bytes,
                                part->request);
}

static void write_end(const struct turn *turn, OTF2_EvtWriter *writer, OTF2_TimeStamp time,
                      const struct timeline_part *part)
{
    uint32_t peer = exported_run_position(turn->run, part->comm, part->peer);
    bool exported_peer = peer != OTF2_UNDEFINED_UINT32;
    bool exported_start = part->request != 0 && part->started >= turn->selection->from;
    /* Viewers pair sends and receives by count, so one receive too many would shift all arrows. */
    if (part->kind == TRACE_RECEIVED && part->sent < turn->selection->from)
        return;
    if (part->kind == TRACE_RECEIVED && exported_peer && exported_start)
        OTF2_EvtWriter_MpiIrecv(writer, NULL, time, peer, part->comm->index, part->tag, part->bytes,
                                part->request);
    else if (part->kind == TRACE_RECEIVED && exported_peer)
        OTF2_EvtWriter_MpiRecv(writer, NULL, time, peer, part->comm->index, part->tag, part->bytes);
    else if (part->kind == TRACE_COMPLETED && part->started_as == TRACE_SENT && exported_peer &&
             exported_start)
        OTF2_EvtWriter_MpiIsendComplete(writer, NULL, time, part->request);
    else if (part->kind == TRACE_CANCELLED && (exported_peer || part->peer == PEER_ANY) &&
             exported_start)
        OTF2_EvtWriter_MpiRequestCancelled(writer, NULL, time, part->request);
}

static void write_call(void *context, const struct timeline_event *event,
                       const struct timeline_part *parts, size_t part_count)
{
    const struct turn *turn = context;
    OTF2_EvtWriter *writer =
        turn->writers[exported_run_rank(turn->run, event->rank)->first_location + event->thread];
    turn->run->first_time = MIN(turn->run->first_time, event->start);
    turn->run->last_time = MAX(turn->run->last_time, event->end);

    if (event->stack != NULL)
        OTF2_AttributeList_AddStringRef(turn->attributes, OTF2_SITE_ATTRIBUTE, event->stack->index);
    OTF2_EvtWriter_Enter(writer, turn->attributes, event->start, event->call->index);
    for (size_t i = 0; i < part_count; i++)
        write_start(turn, writer, event->start, &parts[i]);
    OTF2_CollectiveOp operation;
    if (event->comm != NULL && find_operation(&event->call->info, &operation)) {
        OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, event->start);
        /* The trace has one figure for both directions. */
        OTF2_EvtWriter_MpiCollectiveEnd(writer, NULL, event->end, operation, event->comm->index,
                                        exported_run_position(turn->run, event->comm, event->peer),
                                        event->bytes, 0);
    }
    for (size_t i = 0; i < part_count; i++)
        write_end(turn, writer, event->end, &parts[i]);
    OTF2_EvtWriter_Leave(writer, NULL, event->end, event->call->index);
}

static void note_if_inferred(void *context, const struct timeline_message *message)
{
    const struct turn *turn = context;
    turn->run->has_inferred_messages |= message->inferred;
}

static void write_or_spool_call(void *context, const struct timeline_event *event,
                                const struct timeline_part *parts, size_t part_count)
{
    struct turn *turn = context;
    const struct exported_rank *first = (const void *)turn->run->ranks->data;
    guint number = (exported_run_rank(turn->run, event->rank) - first) / RANKS_IN_A_TURN;
    if (number == turn->number)
        write_call(turn, event, parts, part_count);
    else if (call_spool_add(turn->spool, number, event, parts, part_count, turn->failure->error) <
             0)
        turn->failure->happened = true;
}

static OTF2_LocationRef first_location_of_turn(const struct exported_run *run, guint number)
{
    guint rank = number * RANKS_IN_A_TURN;
    return rank < run->ranks->len
               ? g_array_index(run->ranks, struct exported_rank, rank).first_location
               : run->locations;
}

static int write_turn(struct turn *turn)
{
    struct exported_run *run = turn->run;
    const OTF2_LocationRef first = first_location_of_turn(run, turn->number);
    const OTF2_LocationRef end = first_location_of_turn(run, turn->number + 1);
    for (OTF2_LocationRef location = first; location < end; location++)
        turn->writers[location] = OTF2_Archive_GetEvtWriter(run->archive, location);
    const struct trace_visitor visitor = {turn, .message = note_if_inferred,
                                          .call = write_or_spool_call,
                                          .stop = &turn->failure->happened};
    int result = turn->number == 0
                     ? trace_read(run->trace, turn->selection, &visitor, turn->failure->error)
                     : call_spool_play(turn->spool, turn->number, &visitor, turn->failure->error);
    for (OTF2_LocationRef location = first; location < end; location++) {
        OTF2_EvtWriter_GetNumberOfEvents(turn->writers[location], &run->event_counts[location]);
        OTF2_Archive_CloseEvtWriter(run->archive, turn->writers[location]);
    }
    return turn->failure->happened ? -1 : result;
}

static int write_events(struct exported_run *run, const struct trace_selection *selection,
                        const char *folder, struct failure *failure)
{
    const guint turns = (run->ranks->len + RANKS_IN_A_TURN - 1) / RANKS_IN_A_TURN;
    struct turn turn = {
        .run = run,
        .selection = selection,
        .failure = failure,
        .spool = call_spool_create(folder, turns),
        .writers = g_new(OTF2_EvtWriter *, run->locations),
        .attributes = OTF2_AttributeList_New(),
    };
    int result = 0;
    for (; result == 0 && turn.number < turns; turn.number++)
        result = write_turn(&turn);
    OTF2_AttributeList_Delete(turn.attributes);
    g_free(turn.writers);
    call_spool_destroy(turn.spool);
    return result;
}

static int write_archive(struct exported_run *run, const struct trace_selection *selection,
                         const char *folder, struct failure *failure)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {allocate_one_chunk, free_chunk};
    OTF2_Archive_SetFlushCallbacks(run->archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(run->archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(run->archive);
    OTF2_Archive_SetCreator(run->archive, PACKAGE_STRING);
    if (failure->happened)
        return -1;
    OTF2_Archive_OpenEvtFiles(run->archive);
    if (write_events(run, selection, folder, failure) != 0)
        return -1;
    OTF2_Archive_CloseEvtFiles(run->archive);
    exported_run_write_definitions(run);
    if (run->has_inferred_messages)
        log_warning("the trace has a gap or a window, after which an OTF2 viewer may pair a send "
                    "with the wrong receive");
    return 0;
}

/* Removes only what an archive is made of, since its folder may hold other things. */
static void remove_archive(const char *stem)
{
    g_autoptr(GDir) locations = g_dir_open(stem, 0, NULL);
    for (const char *name; locations != NULL && (name = g_dir_read_name(locations)) != NULL;) {
        g_autofree char *path = g_build_filename(stem, name, NULL);
        if (g_regex_match_simple("^[0-9]+\\.(evt|def)$", name, 0, 0))
            g_unlink(path);
    }
    g_rmdir(stem);
    g_autofree char *anchor = g_strconcat(stem, ANCHOR_SUFFIX, NULL);
    g_autofree char *definitions = g_strconcat(stem, ".def", NULL);
    g_unlink(anchor);
    g_unlink(definitions);
}

static int make_room(const char *stem, bool force, struct error *error)
{
    static const char *const suffixes[] = {ANCHOR_SUFFIX, ".def"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *path = g_strconcat(stem, suffixes[i], NULL);
        if (output_check(path, force, error) != 0)
            return -1;
    }
    if (force)
        remove_archive(stem);
    if (g_file_test(stem, G_FILE_TEST_EXISTS))
        return error_set(error, "%s is in the way of the archive's folder", stem);
    return 0;
}

int trace_write_otf2(struct trace *trace, const struct trace_selection *selection, const char *path,
                     bool force, struct error *error)
{
    g_autofree char *stem = g_str_has_suffix(path, ANCHOR_SUFFIX)
                                ? g_strndup(path, strlen(path) - strlen(ANCHOR_SUFFIX))
                                : g_build_filename(path, "traces", NULL);
    if (make_room(stem, force, error) != 0)
        return -1;
    g_autofree char *folder = g_path_get_dirname(stem);
    g_autofree char *name = g_path_get_basename(stem);
    struct failure failure = {false, error};
    OTF2_Error_RegisterCallback(on_failure, &failure);

    struct exported_run run;
    exported_run_init(&run, trace, selection);
    run.archive =
        OTF2_Archive_Open(folder, name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    int result = write_archive(&run, selection, folder, &failure);
    OTF2_Archive_Close(run.archive);
    exported_run_clear(&run);
    OTF2_Error_RegisterCallback(NULL, NULL);
    if (result == 0 && !failure.happened)
        return 0;
    remove_archive(stem);
    return -1;
}
#endif
