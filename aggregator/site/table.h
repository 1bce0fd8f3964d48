/* Arrays of JSON rows as text, CSV and HTML tables, from one list of columns. */
#ifndef MPIPROF_SITE_TABLE_H
#define MPIPROF_SITE_TABLE_H

#include "aggregator/render/format.h"

#define TABLE_MAX_COLUMNS 10

/* A list of them ends with {0}. */
struct column {
    const char *key, *heading;
    struct figure_text (*format)(double); /* NULL for text */
};

/* Seconds since 1970 as local time: "2026-03-01 14:05". */
struct figure_text format_date(double seconds);

/* These show the first `max_rows` rows, and say how many more there are. */
void table_append_text(GString *out, const struct column *columns, const json_t *rows,
                       size_t max_rows);
void table_append_html(GString *out, const struct column *columns, const json_t *rows,
                       size_t max_rows);

/* A line of headings, and one for each row. `keys` ends with NULL. */
void table_append_csv(GString *out, const char *const *keys, const json_t *rows);

#endif
