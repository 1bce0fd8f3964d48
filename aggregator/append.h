/* Appending to a GString, for outputs of millions of rows. There printf, and before GLib 2.76 each
 * call of g_string_append(), would take most of the time. */
#ifndef MPIPROF_APPEND_H
#define MPIPROF_APPEND_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline GString *append_bytes(GString *out, const char *bytes, size_t size)
{
    if (out->len + size >= out->allocated_len)
        return g_string_append_len(out, bytes, (gssize)size);
    char *end = out->str + out->len;
    out->len += size;
    memcpy(end, bytes, size);
    end[size] = '\0';
    return out;
}

static inline GString *append_string(GString *out, const char *string)
{
    return append_bytes(out, string, strlen(string));
}

/* value / 10^decimals, with exactly that many decimals. */
GString *append_decimal(GString *out, int64_t value, int decimals);

static inline GString *append_integer(GString *out, int64_t value)
{
    return append_decimal(out, value, 0);
}

#endif
