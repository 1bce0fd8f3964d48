#include "aggregator/trace/wording.h"

#include <fnmatch.h>

#include "aggregator/append.h"

bool event_has_count(const struct timeline_event *event)
{
    return event->datatype != NULL || event->count > 0;
}

void append_peer(GString *out, int32_t peer)
{
    if (peer >= 0)
        append_integer(out, peer);
    else if (peer != PEER_NONE)
        append_string(out, peer == PEER_ANY ? "any" : peer == PEER_OUTSIDE ? "outside" : "unknown");
}

void append_frame(GString *out, const struct trace_frame *frame)
{
    append_string(out, frame->function);
    if (frame->file == NULL)
        return;
    g_autofree char *file = g_path_get_basename(frame->file);
    g_string_append_printf(out, " (%s:%d)", file, frame->line);
}

bool call_name_fits(const char *const *patterns, const char *name)
{
    const char *short_name = g_str_has_prefix(name, "MPI_") ? name + strlen("MPI_") : name;
    for (const char *const *pattern = patterns; pattern != NULL && *pattern != NULL; pattern++) {
        if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0 ||
            fnmatch(*pattern, short_name, FNM_CASEFOLD) == 0)
            return true;
    }
    return patterns == NULL;
}
