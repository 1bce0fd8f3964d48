#include "aggregator/append.h"

/* A sign, 19 digits, a point and a leading zero fit. */
#define ROOM 24

/* Writes two digits for each division, backwards from `end`. Returns their start. */
static char *put_digits(char *end, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, pairs + value % 100 * 2, 2);
    memcpy(end - 2, pairs + value * 2, 2);
    return end - 1 - (value >= 10);
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* `start` has room for the sign before it, and ROOM bytes that may be read: a copy of a fixed size
 * needs no call. */
static GString *append_signed(GString *out, int64_t value, char *start, const char *end)
{
    if (value < 0)
        *--start = '-';
    size_t length = out->len + (size_t)(end - start);
    append_bytes(out, start, ROOM);
    out->str[out->len = length] = '\0';
    return out;
}

GString *append_integer(GString *out, int64_t value)
{
    char text[2 * ROOM] = "", *end = text + ROOM;
    return append_signed(out, value, put_digits(end, magnitude(value)), end);
}

GString *append_decimal(GString *out, int64_t value, int decimals)
{
    if (decimals == 0)
        return append_integer(out, value);
    char text[2 * ROOM] = "", *end = text + ROOM, *start = end;
    uint64_t rest = magnitude(value);
    for (; start > end - decimals; rest /= 10)
        *--start = (char)('0' + rest % 10);
    *--start = '.';
    return append_signed(out, value, put_digits(start, rest), end);
}
