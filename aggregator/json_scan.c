#include "aggregator/json_scan.h"

#include <string.h>

/* The separator or closing bracket after the value at `at`, or `end`. */
static const char *end_of_value(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at++) {
        if (*at == '"') {
            for (at++; at < end && *at != '"'; at++)
                at += *at == '\\' && at + 1 < end;
            if (at == end)
                break;
        } else if (*at == '{' || *at == '[') {
            depth++;
        } else if (*at == '}' || *at == ']') {
            if (depth-- == 0)
                break;
        } else if (depth == 0 && (*at == ',' || *at == ':')) {
            break;
        }
    }
    return at;
}

size_t json_scan(struct json_piece whole, struct json_piece *pieces, size_t room)
{
    if (whole.length < 2 || (*whole.text != '{' && *whole.text != '['))
        return 0;
    size_t count = 0;
    for (const char *at = whole.text, *last = at + whole.length - 1; ++at < last && count < room;) {
        const char *start = at;
        at = end_of_value(start, last);
        pieces[count++] = (struct json_piece){start, (size_t)(at - start)};
    }
    return count;
}

struct json_piece json_scan_member(const struct json_piece *pieces, size_t count, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (pieces[i].length == length + 2 && memcmp(pieces[i].text + 1, key, length) == 0)
            return pieces[i + 1];
    }
    return (struct json_piece){0};
}
