#include "aggregator/trace/cursor.h"

#include "aggregator/trace/definitions.h"

int cursor_start(struct cursor *cursor, struct trace *trace, struct traced_process *process,
                 uint32_t thread, struct error *error)
{
    *cursor = (struct cursor){
        .trace = trace,
        .process = process,
        .frames = g_array_index(process->indexed->threads, struct indexed_thread, thread).frames,
        .last_tick = process->indexed->record.init_returned,
        .decoder = trace_decoder_create(),
    };
    return cursor_advance(cursor, error);
}

void cursor_release(struct cursor *cursor)
{
    trace_decoder_destroy(g_steal_pointer(&cursor->decoder));
    cursor->event = NULL;
}

/* Sets cursor->event to a gap if events are missing before this frame. */
static int load_frame(struct cursor *cursor, struct error *error)
{
    const struct frame_place *place =
        &g_array_index(cursor->frames, struct frame_place, cursor->next_frame++);
    struct trace_chunk_record record;
    if (definitions_read_frame(cursor->trace, cursor->process, place, &record, error) != 0)
        return -1;
    if (!trace_decoder_load(cursor->decoder, &record.chunk))
        return error_set(error, "%s: the events at byte %" G_GUINT64_FORMAT " are malformed",
                         place->path, place->offset);
    if (record.first > cursor->position) {
        cursor->gap = (struct trace_event){
            .kind = TRACE_GAP,
            .start = cursor->last_tick,
            .end = record.chunk.calls > 0 ? record.chunk.start : cursor->last_tick,
        };
        cursor->event = &cursor->gap;
        cursor->position = record.first;
    }
    for (uint64_t seen = record.first; seen < cursor->position; seen++) {
        if (trace_decoder_next(cursor->decoder) == NULL)
            break;
    }
    return 0;
}

int cursor_advance(struct cursor *cursor, struct error *error)
{
    while ((cursor->event = trace_decoder_next(cursor->decoder)) == NULL) {
        if (cursor->next_frame == cursor->frames->len)
            return 0;
        if (load_frame(cursor, error) != 0)
            return -1;
        if (cursor->event != NULL)
            return 0;
    }
    cursor->position++;
    if (!trace_event_is_part(cursor->event))
        cursor->last_tick = cursor->event->end;
    return 0;
}
