#include "aggregator/append.h"

static int count_digits(uint64_t value)
{
    int count = 1;
    for (; value >= 10000; value /= 10000)
        count += 4;
    return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* Writes the last `count` digits of `*rest` before `end`, and removes them. Returns their start. */
static inline char *put_digits(char *end, uint64_t *rest, int count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; count >= 2; count -= 2, *rest /= 100)
        memcpy(end -= 2, pairs + *rest % 100 * 2, 2);
    if (count == 1) {
        *--end = (char)('0' + *rest % 10);
        *rest /= 10;
    }
    return end;
}

GString *append_decimal(GString *out, int64_t value, int decimals)
{
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    int whole_digits = count_digits(rest) - decimals;
    whole_digits = MAX(whole_digits, 1);
    size_t length = out->len + (size_t)((value < 0) + whole_digits + (decimals > 0) + decimals);
    if (length >= out->allocated_len)
        g_string_set_size(out, length);
    out->len = length;
    char *start = out->str + length;
    *start = '\0';
    if (decimals > 0) {
        start = put_digits(start, &rest, decimals);
        *--start = '.';
    }
    start = put_digits(start, &rest, whole_digits);
    if (value < 0)
        start[-1] = '-';
    return out;
}
