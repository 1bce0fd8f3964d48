#include "aggregator/trace/devkit.h"

#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/render/format.h"
#include "aggregator/trace/run.h"
#include "aggregator/trace/wording.h"

/* Files are opened for each write, since ranks may outnumber descriptors. */
#define BYTES_HELD_FOR_A_RANK 32768

const char devkit_query_columns[] =
    "id, rank, call AS event, start_ns AS start_time, end_ns AS end_time, duration_ns AS use_time,"
    " datatype, type_size AS typesize, peer_text AS dest, tag_text AS tag, count, comm,"
    " frames AS backtrace";

static void append_text(GString *text, const char *label, const char *value)
{
    text_append(append_string(text, label), value != NULL ? value : "-");
}

static void append_number(GString *text, const char *label, bool known, int64_t value)
{
    append_string(text, label);
    if (known)
        append_integer(text, value);
    else
        g_string_append_c(text, '-');
}

static void append_event(GString *text, int64_t number, const struct timeline_event *event)
{
    const struct trace_datatype *datatype = event->datatype;
    append_number(text, "=== Event ", true, number);
    append_text(text, " ===\nEvent Name: ", event->call->info.name);
    append_number(text, "\nStart Time: ", true, event->start);
    append_number(text, "\nEnd Time: ", true, event->end);
    append_number(text, "\nDuration: ", true, event->end - event->start);
    append_number(text, "\nRecord Size: ", true, sizeof(struct trace_event));
    append_text(text, "\nData type: ", datatype != NULL ? datatype->name : NULL);
    append_text(text, "\nDest/Src: ", event->peer != PEER_NONE ? "" : NULL);
    append_peer(text, event->peer);
    append_number(text, "\nType Size: ", datatype != NULL,
                  datatype != NULL ? (int64_t)datatype->size : 0);
    if (event->has_tag && event->tag == TAG_ANY)
        append_text(text, "\nTag: ", "any");
    else
        append_number(text, "\nTag: ", event->has_tag, event->tag);
    append_number(text, "\nCount: ", event_has_count(event), (int64_t)event->count);
    append_text(text, "\nMPI Comm: ", event->comm != NULL ? event->comm->name : NULL);
}

static void print_event(void *context, const struct timeline_event *event)
{
    struct output_buffer *buffer = context;
    append_event(buffer->text, (int64_t)event->id, event);
    append_number(buffer->text, "\nRank: ", true, event->rank);
    append_string(buffer->text, "\n\n");
    output_flush_if_full(buffer);
}

int devkit_write_events(struct trace *trace, FILE *out, struct error *error)
{
    struct output_buffer buffer = {out, g_string_new(NULL), false};
    const struct trace_visitor visitor = {
        &buffer,
        print_event,
        .stop = &buffer.failed,
        .quiet = isatty(fileno(out)),
    };
    return output_close(&buffer, trace_read(trace, &TRACE_SELECT_ALL, &visitor, error), error);
}

struct rank_text {
    char *path, *temporary;
    GString *text;
    int64_t events;
};

struct folder {
    const struct trace *trace;
    struct rank_text *ranks;
    bool failed;
    struct error *error;
};

static void write_held_text(struct folder *folder, struct rank_text *rank)
{
    FILE *file = folder->failed ? NULL : fopen(rank->temporary, "ae");
    bool written = file != NULL && fputs(rank->text->str, file) >= 0;
    if (((file != NULL && fclose(file) != 0) || !written) && !folder->failed) {
        error_set(folder->error, "cannot write %s: %m", rank->path);
        folder->failed = true;
    }
    g_string_truncate(rank->text, 0);
}

static void file_event(void *context, const struct timeline_event *event)
{
    struct folder *folder = context;
    const struct trace *trace = folder->trace;
    struct rank_text *rank = &folder->ranks[trace_process(trace, event->rank) - trace->processes];
    append_event(rank->text, ++rank->events, event);
    append_string(rank->text, "\n\n");
    if (rank->text->len >= BYTES_HELD_FOR_A_RANK)
        write_held_text(folder, rank);
}

int devkit_write_folder(struct trace *trace, const char *path, bool force, struct error *error)
{
    if (g_mkdir_with_parents(path, 0777) != 0)
        return error_set(error, "cannot make the folder %s: %m", path);
    struct rank_text *ranks = g_new0(struct rank_text, trace->summary.rank_count);
    struct folder folder = {trace, ranks, false, error};
    size_t begun = 0;
    for (; begun < trace->summary.rank_count && !folder.failed; begun++) {
        struct rank_text *rank = &ranks[begun];
        rank->path = g_strdup_printf("%s/rank_%d.txt", path, trace->summary.ranks[begun].rank);
        rank->text = g_string_new(NULL);
        rank->temporary = output_begin(rank->path, force, error);
        folder.failed = rank->temporary == NULL;
    }
    const struct trace_visitor visitor = {&folder, file_event, .stop = &folder.failed};
    if (!folder.failed && trace_read(trace, &TRACE_SELECT_ALL, &visitor, error) != 0)
        folder.failed = true;
    for (struct rank_text *rank = ranks; rank < ranks + begun; rank++) {
        write_held_text(&folder, rank);
        if (rank->temporary != NULL)
            folder.failed = output_finish(rank->temporary, rank->path, -folder.failed, error) != 0;
        g_string_free(rank->text, TRUE);
        g_free(rank->path);
    }
    g_free(ranks);
    return -folder.failed;
}
