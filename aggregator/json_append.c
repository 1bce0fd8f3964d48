/* JSON as text, exactly as Jansson writes it. Jansson calls printf for every number and container,
 * which was an eighth of a large job's aggregation, so it gets only the rare cases. */
#include <math.h>

#include "aggregator/json.h"

/* Doubles hold these exactly. */
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static int append_chunk(const char *chunk, size_t size, void *out)
{
    append_bytes(out, chunk, size);
    return 0;
}

static void append_by_jansson(GString *out, const json_t *value)
{
    json_dump_callback(value, append_chunk, out, JSON_REPORT_FLAGS);
}

void json_append_text(GString *out, const char *bytes)
{
    if (bytes == NULL) {
        append_string(out, "null");
        return;
    }
    const char *end = bytes;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end == '\0') {
        append_string(append_bytes(append_string(out, "\""), bytes, (size_t)(end - bytes)), "\"");
        return;
    }
    g_autoptr(json_t) text = json_text(bytes);
    append_by_jansson(out, text);
}

static GString *append_without_trailing_zeros(GString *out, int64_t value, int decimals)
{
    for (; decimals > 0 && value % 10 == 0; decimals--)
        value /= 10;
    return append_decimal(out, value, decimals);
}

void json_append_number(GString *out, double value)
{
    if (fabs(value) < 1e12 && value == (double)(int64_t)value) {
        append_integer(out, (int64_t)value);
    } else if (fabs(value) < 1e12) {
        append_without_trailing_zeros(out, llround(value * 1e6), 6);
    } else {
        g_autoptr(json_t) figure = json_figure(value);
        json_append_value(out, figure);
    }
}

/* Quick for what json_figure() gives. */
static void append_real(GString *out, const json_t *real)
{
    double value = json_real_value(real), size = fabs(value);
    if (size < 1e15 && value == (double)(int64_t)value && (value != 0 || !signbit(value))) {
        append_string(append_integer(out, (int64_t)value), ".0");
        return;
    }
    int decimals = 0;
    while (size * powers_of_ten[decimals] < 1e6 && decimals + 1 < (int)G_N_ELEMENTS(powers_of_ten))
        decimals++;
    double digits = round(value * powers_of_ten[decimals]);
    if (fabs(digits) < 1e6 || fabs(digits) >= 1e7 || digits / powers_of_ten[decimals] != value)
        append_by_jansson(out, real);
    else if (size >= 1e-4)
        append_without_trailing_zeros(out, (int64_t)digits, decimals);
    else
        append_integer(append_string(append_without_trailing_zeros(out, (int64_t)digits, 6), "e"),
                       6 - decimals);
}

static void append_object(GString *out, const json_t *object)
{
    append_string(out, "{");
    size_t count = 0;
    for (void *member = json_object_iter((json_t *)object); member != NULL;
         member = json_object_iter_next((json_t *)object, member)) {
        json_append_text(append_bytes(out, ",", count++ > 0), json_object_iter_key(member));
        json_append_value(append_string(out, ":"), json_object_iter_value(member));
    }
    append_string(out, "}");
}

void json_append_value(GString *out, const json_t *value)
{
    if (json_is_object(value)) {
        append_object(out, value);
    } else if (json_is_array(value)) {
        append_string(out, "[");
        for (size_t i = 0; i < json_array_size(value); i++)
            json_append_value(append_bytes(out, ",", i > 0), json_array_get(value, i));
        append_string(out, "]");
    } else if (json_is_string(value)) {
        json_append_text(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        append_integer(out, json_integer_value(value));
    } else if (json_is_real(value)) {
        append_real(out, value);
    } else if (value != NULL) {
        append_string(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
    }
}
