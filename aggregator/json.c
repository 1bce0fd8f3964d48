#include "aggregator/json.h"

#include <math.h>
#include <string.h>

#include "aggregator/symbols.h"

json_t *json_text(const char *bytes)
{
    if (bytes == NULL)
        return json_null();
    json_t *text = json_string(bytes);
    if (text != NULL)
        return text;
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string_nocheck(valid);
}

json_t *json_figure(double value)
{
    if (!isfinite(value))
        return json_null();
    if (fabs(value) < 1e-15)
        return json_real(0);
    double scale = exp10(6 - floor(log10(fabs(value))));
    return json_real(round(value * scale) / scale);
}

json_t *json_count(double value)
{
    return fabs(value) < 0x1p63 ? json_integer(llround(value)) : json_figure(value);
}

void json_set_members(json_t *object, json_t *members)
{
    json_object_update(object, members);
    json_decref(members);
}

static void set_estimate(json_t *object, const char *key, struct estimate estimate,
                         json_t *(*convert)(double))
{
    json_object_set_new(object, key, convert(estimate.value));
    if (isnan(estimate.value) || !(estimate.low < estimate.high))
        return;
    g_autofree char *interval_key = g_strconcat(key, "_ci95", NULL);
    json_object_set_new(object, interval_key,
                        json_pack("[oo]", convert(estimate.low), convert(estimate.high)));
}

void json_set_estimate(json_t *object, const char *key, struct estimate estimate)
{
    set_estimate(object, key, estimate, json_figure);
}

void json_set_count_estimate(json_t *object, const char *key, struct estimate estimate)
{
    set_estimate(object, key, estimate, json_count);
}

void json_set_place(json_t *object, const struct place *place)
{
    static const struct frame nowhere;
    const struct frame *frame = place != NULL ? &place->frames[0] : &nowhere;
    json_object_set_new(object, "function", json_text(frame->function));
    json_object_set_new(object, "file", json_text(frame->file));
    json_object_set_new(object, "line", frame->line != 0 ? json_integer(frame->line) : json_null());
    json_object_set_new(object, "module",
                        json_text(place != NULL ? module_path(place->module) : NULL));
    json_object_set_new(object, "offset",
                        place != NULL ? json_integer((json_int_t)place->offset) : json_null());
}

char *ranks_as_text(const int32_t *ranks, size_t count, char separator)
{
    GString *list = g_string_new(NULL);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ranks[last + 1] - 1 <= ranks[last];)
            last++;
        if (first > 0)
            g_string_append_c(list, separator);
        json_append_integer(list, ranks[first]);
        if (ranks[last] > ranks[first]) {
            g_string_append_c(list, '-');
            json_append_integer(list, ranks[last]);
        }
    }
    return g_string_free(list, FALSE);
}

void json_set_ranks(json_t *object, const int32_t *ranks, size_t count)
{
    g_autofree char *list = ranks_as_text(ranks, count, ',');
    json_object_set_new(object, "rank_count", json_integer((json_int_t)count));
    json_object_set_new(object, "rank_list", json_string(list));
}

static int append_chunk(const char *chunk, size_t size, void *out)
{
    g_string_append_len(out, chunk, (gssize)size);
    return 0;
}

static void append_by_jansson(GString *out, const json_t *value)
{
    json_dump_callback(value, append_chunk, out, JSON_REPORT_FLAGS);
}

void json_append_text(GString *out, const char *bytes)
{
    if (bytes == NULL) {
        g_string_append(out, "null");
        return;
    }
    const char *end = bytes;
    while (g_ascii_isprint(*end) && *end != '"' && *end != '\\')
        end++;
    if (*end == '\0') {
        g_string_append_c(out, '"');
        append_bytes(out, bytes, (size_t)(end - bytes));
        g_string_append_c(out, '"');
        return;
    }
    g_autoptr(json_t) text = json_text(bytes);
    append_by_jansson(out, text);
}

/* Appends value / 10^decimals, without trailing zeros. printf would be most of a large report's
 * time. */
static void append_decimal(GString *out, int64_t value, int decimals)
{
    char digits[24], *end = digits + sizeof digits, *start = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
        if (--decimals == 0)
            *--start = '.';
    } while (rest != 0 || decimals >= 0);
    if (value < 0)
        *--start = '-';
    append_bytes(out, start, (size_t)(end - start));
}

void json_append_integer(GString *out, int64_t value)
{
    append_decimal(out, value, 0);
}

void json_append_number(GString *out, double value)
{
    if (fabs(value) < 1e12) {
        append_decimal(out, llround(value * 1e6), 6);
        return;
    }
    g_autoptr(json_t) figure = json_figure(value);
    json_append_value(out, figure);
}

static void append_real(GString *out, const json_t *real)
{
    double value = json_real_value(real), scaled = round(value * 1e10);
    bool has_no_exponent = fabs(value) >= 1e-4 || (value == 0 && !signbit(value));
    if (!has_no_exponent || fabs(value) >= 1e5 || scaled / 1e10 != value) {
        append_by_jansson(out, real);
        return;
    }
    append_decimal(out, (int64_t)scaled, 10);
    if (value == trunc(value))
        g_string_append(out, ".0");
}

static void append_object(GString *out, const json_t *object)
{
    const char *key;
    json_t *member;
    size_t count = 0;
    g_string_append_c(out, '{');
    json_object_foreach((json_t *)object, key, member)
    {
        json_append_text(append_bytes(out, ",", count++ > 0), key);
        json_append_value(g_string_append_c(out, ':'), member);
    }
    g_string_append_c(out, '}');
}

/* The same text as Jansson's, which calls printf for every number and container: that was an eighth
 * of a large job's aggregation. */
void json_append_value(GString *out, const json_t *value)
{
    if (json_is_object(value)) {
        append_object(out, value);
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            json_append_value(append_bytes(out, ",", i > 0), json_array_get(value, i));
        g_string_append_c(out, ']');
    } else if (json_is_string(value)) {
        json_append_text(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        json_append_integer(out, json_integer_value(value));
    } else if (json_is_real(value)) {
        append_real(out, value);
    } else if (value != NULL) {
        g_string_append(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
    }
}

static double number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double json_get_number(const json_t *object, const char *key)
{
    return number_or_nan(json_object_get(object, key));
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

char *json_get_job_id(const json_t *job)
{
    const json_t *id = json_object_get(job, "id");
    if (json_is_integer(id))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(id));
    return g_strdup(json_is_string(id) ? json_string_value(id) : "");
}

struct estimate json_get_estimate(const json_t *object, const char *key)
{
    double value = json_get_number(object, key);
    g_autofree char *interval_key = g_strconcat(key, "_ci95", NULL);
    json_t *interval = json_object_get(object, interval_key);
    if (interval == NULL)
        return (struct estimate){value, value, value};
    return (struct estimate){value, number_or_nan(json_array_get(interval, 0)),
                             number_or_nan(json_array_get(interval, 1))};
}
