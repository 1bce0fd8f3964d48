/* Figures and users' text in the report's JSON, both ways. */
#ifndef MPIPROF_JSON_H
#define MPIPROF_JSON_H

#include <glib.h>
#include <jansson.h>

#include "aggregator/append.h"
#include "aggregator/model.h"

/* How documents are dumped. */
#define JSON_REPORT_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A string from any bytes; json_string() would fail on invalid UTF-8. NULL gives null. */
json_t *json_text(const char *bytes);

/* A number rounded to 7 digits, or null for NAN and infinities. */
json_t *json_figure(double value);

/* A whole number, or null for NAN. */
json_t *json_count(double value);

/* Sets all of `members`, and takes that object over. */
void json_set_members(json_t *object, json_t *members);

/* Sets `key`, and KEY_ci95 if it is an estimate. */
void json_set_estimate(json_t *object, const char *key, struct estimate estimate);
void json_set_count_estimate(json_t *object, const char *key, struct estimate estimate);

/* Sets function, file, line, module and offset. `place` may be NULL. */
void json_set_place(json_t *object, const struct place *place);

/* These append one value as text, several times faster than through a json_t. */
void json_append_text(GString *out, const char *bytes);
void json_append_number(GString *out, double value); /* to 6 decimals; null for NAN */
void json_append_value(GString *out, const json_t *value);

/* These read a member. `object` may be NULL, and the member absent, null or of another type. */
double json_get_number(const json_t *object, const char *key);    /* else NAN */
const char *json_get_text(const json_t *object, const char *key); /* else NULL */
struct estimate json_get_estimate(const json_t *object, const char *key);

/* The rows of an array, borrowed, by one of their figures: the largest first, and null last.
 * Without a `key` they stay in their order. */
GPtrArray *json_rows_by(const json_t *rows, const char *key);

/* The id of a report's `job`, a number or a text, to free with g_free(). "" if it has none. */
char *json_get_job_id(const json_t *job);

#endif
