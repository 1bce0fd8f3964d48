/* Finds members in a row's JSON text without parsing it, which would take Jansson ten times as
 * long. Text that is no JSON gives pieces that mean nothing, but never reach beyond it. */
#ifndef MPIPROF_JSON_SCAN_H
#define MPIPROF_JSON_SCAN_H

#include <stddef.h>

/* One value's text. An absent one has the length 0. */
struct json_piece {
    const char *text;
    size_t length;
};

/* Splits a compact object into its keys, with their quotes, and values by turns; or an array into
 * its elements. Returns how many pieces it found, up to `room`. */
size_t json_scan(struct json_piece whole, struct json_piece *pieces, size_t room);

/* Among the pieces of an object. */
struct json_piece json_scan_member(const struct json_piece *pieces, size_t count, const char *key);

#endif
