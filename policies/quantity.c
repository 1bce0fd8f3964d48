#include "policies/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/plan.h"

#define UNIT_DECIMALS 9 /* of a number before a unit */
#define UNIT_SCALE 1000000000
#define SECONDS(count) ((count)*NS_PER_SECOND)

typedef unsigned __int128 uint128;

/* Largest first. The first name is the one that is written. */
struct unit {
    uint64_t size;
    const char *names[6];
};

static const struct unit byte_units[] = {
    {UINT64_C(1) << 50, {"PiB", "P", "Pi", "PB"}},
    {UINT64_C(1) << 40, {"TiB", "T", "Ti", "TB"}},
    {UINT64_C(1) << 30, {"GiB", "G", "Gi", "GB"}},
    {UINT64_C(1) << 20, {"MiB", "M", "Mi", "MB"}},
    {UINT64_C(1) << 10, {"KiB", "K", "Ki", "KB"}},
    {1, {"B", "", "bytes"}},
    {0},
};

static const struct unit time_units[] = {
    {SECONDS(365 * 86400), {"y", "year", "years"}},
    {SECONDS(7 * 86400), {"w", "week", "weeks"}},
    {SECONDS(86400), {"d", "day", "days"}},
    {SECONDS(3600), {"h", "hour", "hours"}},
    {SECONDS(60), {"min", "m", "minute", "minutes"}},
    {SECONDS(1), {"s", "", "sec", "second", "seconds"}},
    {1000000, {"ms"}},
    {1000, {"us"}},
    {1, {"ns"}},
    {0},
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Reads a number times 10^decimals and moves past it. The result stays below 2^100. */
static bool read_fixed(const char **cursor, unsigned decimals, uint128 *value)
{
    const uint128 limit = (uint128)1 << 96;
    const char *next = *cursor;
    bool after_point = false, any_digit = false;
    for (*value = 0; *value < limit; next++) {
        if (*next == '.' && !after_point) {
            after_point = true;
        } else if (is_digit(*next)) {
            any_digit = true;
            if (after_point && decimals == 0 && *next != '0')
                return false;
            if (!after_point || decimals > 0)
                *value = *value * 10 + (unsigned)(*next - '0');
            decimals -= after_point && decimals > 0;
        } else if (*next != '_' || !any_digit || !is_digit(next[1])) {
            break;
        }
    }
    for (; decimals > 0 && *value < limit; decimals--)
        *value *= 10;
    *cursor = next;
    return any_digit && *value < limit;
}

static bool read_whole(const char *text, unsigned decimals, uint64_t max, uint64_t *value)
{
    uint128 wide;
    if (!read_fixed(&text, decimals, &wide) || *text != '\0' || wide > max)
        return false;
    *value = (uint64_t)wide;
    return true;
}

int quantity_integer(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error)
{
    /* "1.000" may be one or a thousand. */
    const char *point = strchr(text, '.');
    if ((point != NULL && strlen(point) == 4) || !read_whole(text, 0, max, value) || *value < min)
        return error_set(error, "'%.60s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         min, max);
    return 0;
}

int quantity_decimal(const char *text, unsigned decimals, uint64_t max, uint64_t *value,
                     struct error *error)
{
    char limit[QUANTITY_TEXT_SIZE];
    if (read_whole(text, decimals, max, value))
        return 0;
    return error_set(error, "'%.60s' is not a number from 0 to %s with at most %u decimals", text,
                     quantity_format_decimal(max, decimals, limit), decimals);
}

int quantity_percent(const char *text, uint64_t *share, struct error *error)
{
    const char *rest = text;
    uint128 value;
    bool good = read_fixed(&rest, SHARE_DECIMALS, &value) && value <= SHARE_WHOLE;
    rest += strspn(rest, " ");
    if (!good || (*rest != '\0' && strcmp(rest, "%") != 0))
        return error_set(error, "'%.60s' is not a percentage from 0 to 100, such as 12.5", text);
    *share = (uint64_t)value;
    return 0;
}

static const struct unit *find_unit(const struct unit *units, const char *name, size_t length)
{
    for (const struct unit *unit = units; unit->size != 0; unit++) {
        for (const char *const *known = unit->names; *known != NULL; known++) {
            if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                return unit;
        }
    }
    return NULL;
}

/* Adds up terms such as "1h" and "30m". Only a lone term may lack its unit. */
static bool read_terms(const char *text, const struct unit *units, uint64_t *total)
{
    uint128 sum = 0;
    for (bool first = true; first || *text != '\0'; first = false) {
        uint128 number, term;
        if (!read_fixed(&text, UNIT_DECIMALS, &number))
            return false;
        text += strspn(text, " ");
        size_t length = strcspn(text, "0123456789. ");
        const struct unit *unit = find_unit(units, text, length);
        if (unit == NULL || (length == 0 && (!first || *text != '\0')) ||
            __builtin_mul_overflow(number, unit->size, &term))
            return false;
        sum += term / UNIT_SCALE;
        if (sum > INT64_MAX)
            return false;
        text += length + strspn(text + length, " ");
    }
    *total = (uint64_t)sum;
    return true;
}

int quantity_bytes(const char *text, uint64_t *bytes, struct error *error)
{
    if (read_terms(text, byte_units, bytes))
        return 0;
    return error_set(error, "'%.60s' is not a size such as 256M or 1.5GiB", text);
}

static bool read_clock_time(const char *text, uint64_t *ns)
{
    uint128 seconds = 0;
    for (int part = 0; part < 3; part++) {
        uint128 number;
        if (!read_fixed(&text, 0, &number) || number >= (part == 0 ? 1000000 : 60) ||
            *text++ != (part < 2 ? ':' : '\0'))
            return false;
        seconds = seconds * 60 + number;
    }
    *ns = SECONDS((uint64_t)seconds);
    return true;
}

int quantity_duration(const char *text, uint64_t *ns, struct error *error)
{
    if (read_terms(text, time_units, ns) || read_clock_time(text, ns))
        return 0;
    return error_set(error, "'%.60s' is not a time such as 500ms, 30s, 1h30min or 90d", text);
}

const char *quantity_format_decimal(uint64_t value, unsigned decimals,
                                    char text[QUANTITY_TEXT_SIZE])
{
    uint64_t scale = 1;
    for (unsigned i = 0; i < decimals; i++)
        scale *= 10;
    int length = snprintf(text, QUANTITY_TEXT_SIZE, "%" PRIu64 ".%0*" PRIu64, value / scale,
                          (int)decimals, value % scale);
    while (text[length - 1] == '0')
        length--;
    text[text[length - 1] == '.' ? length - 1 : length] = '\0';
    return text;
}

static const char *format_with_unit(uint64_t value, const struct unit *unit,
                                    char text[QUANTITY_TEXT_SIZE])
{
    while (value % unit->size != 0)
        unit++;
    snprintf(text, QUANTITY_TEXT_SIZE, "%" PRIu64 "%s", value / unit->size,
             value > 0 ? unit->names[0] : "");
    return text;
}

const char *quantity_format_bytes(uint64_t bytes, char text[QUANTITY_TEXT_SIZE])
{
    return format_with_unit(bytes, byte_units, text);
}

const char *quantity_format_duration(uint64_t ns, char text[QUANTITY_TEXT_SIZE])
{
    return format_with_unit(ns, find_unit(time_units, "d", 1), text);
}
