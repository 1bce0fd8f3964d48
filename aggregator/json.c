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
    /* Not exp10(), which can be inexact even for whole numbers. */
    double scale = pow(10, 6 - floor(log10(fabs(value))));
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
    json_object_set_new_nocheck(object, key, convert(estimate.value));
    if (isnan(estimate.value) || !(estimate.low < estimate.high))
        return;
    g_autofree char *interval_key = g_strconcat(key, "_ci95", NULL);
    json_t *interval = json_array();
    json_array_append_new(interval, convert(estimate.low));
    json_array_append_new(interval, convert(estimate.high));
    json_object_set_new_nocheck(object, interval_key, interval);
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

static int compare_rows(const void *left, const void *right, void *key)
{
    return COMPARE(fmax(json_get_number(*(json_t *const *)right, key), -INFINITY),
                   fmax(json_get_number(*(json_t *const *)left, key), -INFINITY));
}

GPtrArray *json_rows_by(const json_t *rows, const char *key)
{
    GPtrArray *sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_ptr_array_add(sorted, json_array_get(rows, i));
    if (key != NULL)
        g_ptr_array_sort_with_data(sorted, compare_rows, (void *)key);
    return sorted;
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
