#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/trace/export.h"
#include "aggregator/trace/run.h"
#include "aggregator/trace/wording.h"

#define THREAD_ID_STEP 10000000
/* Viewers bind an arrow to the slice around its time, after rounding both, so edges are avoided. */
#define MARGIN_NS INT64_C(2)

struct chrome {
    struct output_buffer buffer;
    const struct trace_selection *selection;
    /* Each definition as JSON, by its index. */
    GPtrArray *calls, *sites, *comms, *datatypes;
    int64_t arrows;
    uint64_t last_arrival; /* the event that it was drawn in */
};

static void add_quoted(GPtrArray *texts, const char *bytes)
{
    GString *text = g_string_new(NULL);
    json_append_text(text, bytes);
    g_ptr_array_add(texts, g_string_free(text, FALSE));
}

static void quote_definitions(struct chrome *chrome, const struct trace *trace)
{
    for (guint i = 0; i < trace->calls->len; i++)
        add_quoted(chrome->calls, ((struct trace_call *)trace->calls->pdata[i])->info.name);
    for (guint i = 0; i < trace->comms->len; i++)
        add_quoted(chrome->comms, ((struct trace_comm *)trace->comms->pdata[i])->name);
    for (guint i = 0; i < trace->datatypes->len; i++)
        add_quoted(chrome->datatypes, ((struct trace_datatype *)trace->datatypes->pdata[i])->name);
    for (guint i = 0; i < trace->stacks->len; i++) {
        g_autoptr(GString) site = g_string_new(NULL);
        append_frame(site, ((struct trace_stack *)trace->stacks->pdata[i])->frames);
        add_quoted(chrome->sites, site->str);
    }
}

static void append_member(GString *text, const char *key, int64_t value)
{
    append_integer(append_string(text, key), value);
}

static void append_defined(GString *text, const char *key, const GPtrArray *texts, uint32_t index)
{
    append_string(append_string(text, key), texts->pdata[index]);
}

static void begin_record(GString *text, const char *phase, struct timeline_end where)
{
    append_string(append_string(text, ",\n{\"ph\":"), phase);
    /* Perfetto takes id 0 for the kernel's idle task, and wants thread ids to be unique. */
    append_member(text, ",\"pid\":", where.rank + 1);
    append_member(text, ",\"tid\":", where.rank + 1 + (int64_t)where.thread * THREAD_ID_STEP);
    append_decimal(append_string(text, ",\"ts\":"), where.time, 3);
}

static void append_arguments(struct chrome *chrome, const struct timeline_event *event)
{
    GString *text = chrome->buffer.text;
    append_member(text, ",\"args\":{\"event\":", (int64_t)event->id);
    if (event->kind == TIMELINE_UNFINISHED)
        append_string(text, ",\"never_returned\":true");
    if (event->kind == TIMELINE_POLLS || (event->kind == TIMELINE_GAP && event->count > 0))
        append_member(text, event->kind == TIMELINE_GAP ? ",\"lost_calls\":" : ",\"failed_polls\":",
                      (int64_t)event->count);
    if (event->peer >= 0)
        append_member(text, ",\"peer\":", event->peer);
    if (event->has_tag && event->tag != TAG_ANY)
        append_member(text, ",\"tag\":", event->tag);
    if (event->datatype != NULL) {
        append_member(text, ",\"count\":", (int64_t)event->count);
        append_defined(text, ",\"type\":", chrome->datatypes, event->datatype->index);
    }
    if (event->bytes > 0)
        append_member(text, ",\"bytes\":", (int64_t)event->bytes);
    if (event->comm != NULL)
        append_defined(text, ",\"comm\":", chrome->comms, event->comm->index);
    if (event->stack != NULL)
        append_defined(text, ",\"site\":", chrome->sites, event->stack->index);
    append_string(text, "}}");
}

static void write_event(void *context, const struct timeline_event *event)
{
    struct chrome *chrome = context;
    GString *text = chrome->buffer.text;
    begin_record(text, "\"X\"",
                 (struct timeline_end){event->id, event->start, event->rank, event->thread});
    append_decimal(append_string(text, ",\"dur\":"), event->end - event->start, 3);
    append_defined(text, ",\"name\":", chrome->calls, event->call->index);
    append_arguments(chrome, event);
    output_flush_if_full(&chrome->buffer);
}

/* Perfetto points an arrow from the slice that starts first, which for a late sender would be the
 * receive. This slice inside the receive's end takes the arrow instead. */
static void append_arrival(struct chrome *chrome, struct timeline_end head)
{
    if (chrome->last_arrival == head.event)
        return;
    chrome->last_arrival = head.event;
    GString *text = chrome->buffer.text;
    head.time -= MARGIN_NS;
    begin_record(text, "\"X\"", head);
    append_decimal(append_string(text, ",\"dur\":"), 2 * MARGIN_NS, 3);
    append_string(text, ",\"name\":\"arrival\"}");
}

static void write_arrow(void *context, const struct timeline_message *message)
{
    struct chrome *chrome = context;
    struct timeline_end ends[2] = {message->sent, message->received};
    if (ends[0].event == 0 || ends[1].event == 0 || ends[0].time < chrome->selection->from ||
        !trace_selects_rank(chrome->selection, ends[0].rank) ||
        !trace_selects_rank(chrome->selection, ends[1].rank))
        return;
    if (ends[1].time - ends[0].time >= 4 * MARGIN_NS) {
        ends[0].time += MARGIN_NS;
        ends[1].time -= 2 * MARGIN_NS;
        if (message->sent.time >= message->awaited_from)
            append_arrival(chrome, ends[1]);
    }
    chrome->arrows++;
    for (int i = 0; i < 2; i++) {
        GString *text = chrome->buffer.text;
        begin_record(text, i == 0 ? "\"s\"" : "\"f\",\"bp\":\"e\"", ends[i]);
        append_string(text, message->inferred ? ",\"name\":\"inferred message\""
                                              : ",\"name\":\"message\"");
        append_member(text, ",\"cat\":\"mpi\",\"id\":", chrome->arrows);
        g_string_append_c(text, '}');
    }
    output_flush_if_full(&chrome->buffer);
}

static void name_rank(GString *text, const struct trace_rank *rank)
{
    g_autofree char *name = g_strdup_printf("rank %d on %s", rank->rank, rank->host);
    begin_record(text, "\"M\"", (struct timeline_end){.rank = rank->rank});
    json_append_text(append_string(text, ",\"name\":\"process_name\",\"args\":{\"name\":"), name);
    append_string(text, "}}");
    begin_record(text, "\"M\"", (struct timeline_end){.rank = rank->rank});
    g_string_append_printf(text, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%d}}",
                           rank->rank);
    for (uint32_t thread = 0; thread < rank->threads; thread++) {
        begin_record(text, "\"M\"", (struct timeline_end){.rank = rank->rank, .thread = thread});
        g_string_append_printf(
            text, ",\"name\":\"thread_name\",\"args\":{\"name\":\"rank %d thread %u\"}}",
            rank->rank, thread);
    }
}

int trace_write_chrome(struct trace *trace, const struct trace_selection *selection, FILE *out,
                       struct error *error)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) comms = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) datatypes = g_ptr_array_new_with_free_func(g_free);
    GString *text = g_string_new("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    struct chrome chrome = {{out, text, false}, selection, calls, sites, comms, datatypes, 0, 0};
    quote_definitions(&chrome, trace);

    gsize first_comma = text->len;
    for (size_t i = 0; i < trace->summary.rank_count; i++) {
        if (trace_selects_rank(selection, trace->summary.ranks[i].rank))
            name_rank(text, &trace->summary.ranks[i]);
    }
    if (text->len > first_comma)
        g_string_erase(text, (gssize)first_comma, 1);
    const struct trace_visitor visitor = {
        &chrome,
        write_event,
        write_arrow,
        .stop = &chrome.buffer.failed,
        .quiet = isatty(fileno(out)),
    };
    int result = trace_read(trace, selection, &visitor, error);
    append_string(text, "\n]}\n");
    return output_close(&chrome.buffer, result, error);
}
