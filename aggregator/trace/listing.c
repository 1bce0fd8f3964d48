#include "aggregator/trace/listing.h"

#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/render/format.h"
#include "aggregator/trace/definitions.h"
#include "aggregator/trace/wording.h"
#include "common/log.h"

/* Where each column ends; the call's is aligned to the left. */
enum {
    ID_END = 9,
    START_END = 25,
    DURATION_END = 39,
    RANK_END = 46,
    CALL_END = 64,
};
#define HEADING "    event       start (s) duration (us)   rank  call             details\n"

struct listing {
    struct output_buffer buffer;
    const bool *wanted_calls;
    GPtrArray *places; /* each stack's text, made on first use */
    bool stacks, done;
    uint64_t lines_left;
    gsize line_start;
};

/* Pads in front of what was appended since `from`, so that it ends at that column. */
static gsize align_right(struct listing *listing, gsize from, gsize column)
{
    static const char spaces[] = "                ";
    GString *text = listing->buffer.text;
    gssize missing = (gssize)(listing->line_start + column) - (gssize)text->len;
    g_string_insert_len(text, (gssize)from, spaces, CLAMP(missing, 1, (gssize)sizeof spaces - 1));
    return text->len;
}

static void append_columns(struct listing *listing, const struct timeline_event *event)
{
    GString *text = listing->buffer.text;
    gsize from = listing->line_start = text->len;
    append_integer(text, (int64_t)event->id);
    from = align_right(listing, from, ID_END);
    append_decimal(text, event->start, 9);
    from = align_right(listing, from, START_END);
    append_decimal(text, event->end - event->start, 3);
    from = align_right(listing, from, DURATION_END);
    append_integer(text, event->rank);
    if (event->thread > 0)
        append_integer(g_string_append_c(text, '.'), event->thread);
    align_right(listing, from, RANK_END);
    text_append(append_string(text, "  "), event->call->info.name);
    while (text->len < listing->line_start + CALL_END)
        g_string_append_c(text, ' ');
}

static void append_number(GString *text, const char *label, uint64_t value)
{
    append_integer(append_string(text, label), (int64_t)value);
}

static void append_arguments(GString *text, const struct timeline_event *event)
{
    bool collective = event->call->info.family == FAMILY_COLLECTIVE;
    if (event->peer != PEER_NONE)
        append_peer(append_string(text, collective ? " root=" : " peer="), event->peer);
    if (event->has_tag && event->tag == TAG_ANY)
        append_string(text, " tag=any");
    else if (event->has_tag)
        append_number(text, " tag=", event->tag);
    if (event->datatype != NULL) {
        append_number(text, " count=", event->count);
        text_append(append_string(text, " type="), event->datatype->name);
    }
    if (event->bytes > 0)
        append_number(text, " bytes=", event->bytes);
    if (event->comm != NULL)
        text_append(append_string(text, " comm="), event->comm->name);
    if (event->completes != 0)
        append_number(text, " request=#", event->completes);
}

static const char *place_text(struct listing *listing, const struct trace_stack *stack)
{
    char **place = (char **)&listing->places->pdata[stack->index];
    if (*place != NULL)
        return *place;
    GString *shown = g_string_new(NULL);
    for (size_t i = 0; i < (listing->stacks ? stack->depth : 1); i++) {
        g_autoptr(GString) frame = g_string_new(NULL);
        append_frame(frame, &stack->frames[i]);
        if (i == 0)
            append_string(shown, " at ");
        else
            g_string_append_printf(shown, "\n%*s from ", CALL_END, "");
        text_append(shown, frame->str);
    }
    return *place = g_string_free(shown, FALSE);
}

static void list_event(void *context, const struct timeline_event *event)
{
    struct listing *listing = context;
    GString *text = listing->buffer.text;
    if (!listing->wanted_calls[event->call->index])
        return;
    append_columns(listing, event);
    if (event->kind == TIMELINE_GAP && event->count == 0)
        append_string(text, " nothing was recorded");
    else if (event->kind == TIMELINE_GAP)
        append_number(text, " lost_calls=", event->count);
    else if (event->kind == TIMELINE_POLLS)
        append_number(text, " failed_polls=", event->count);
    else
        append_arguments(text, event);
    if (event->kind == TIMELINE_UNFINISHED)
        append_string(text, " never returned");
    if (event->stack != NULL)
        append_string(text, place_text(listing, event->stack));
    g_string_append_c(text, '\n');
    output_flush_if_full(&listing->buffer);
    listing->done = listing->buffer.failed || --listing->lines_left == 0;
}

int trace_write_listing(struct trace *trace, const struct trace_selection *selection,
                        const struct listing_options *options, FILE *out, struct error *error)
{
    g_autofree bool *wanted_calls = g_new(bool, trace->calls->len);
    bool any_call = false;
    for (guint i = 0; i < trace->calls->len; i++) {
        const struct trace_call *call = trace->calls->pdata[i];
        any_call |= wanted_calls[i] = call_name_fits(options->calls, call->info.name);
    }
    if (!any_call)
        log_warning("no call in the trace has such a name");
    wanted_calls[CALL_INDEX_GAP] = true;
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(places, (int)trace->stacks->len);

    struct listing listing = {
        {out, g_string_new(HEADING), false}, wanted_calls, places, options->stacks,
        .lines_left = options->limit,
    };
    const struct trace_visitor visitor = {
        &listing,
        list_event,
        .stop = &listing.done,
        .quiet = isatty(fileno(out)),
    };
    int result = trace_read(trace, selection, &visitor, error);
    return output_close(&listing.buffer, result, error);
}
