/* Figures and users' text as people and spreadsheets read them. */
#ifndef MPIPROF_RENDER_FORMAT_H
#define MPIPROF_RENDER_FORMAT_H

#include <glib.h>
#include <jansson.h>

#include "aggregator/model.h"

/* Returned by value, so that `format_seconds(x).text` can be an argument of printf. */
struct figure_text {
    char text[64];
};

/* Each gives "-" for NAN. */
struct figure_text format_seconds(double seconds); /* "12.3 ms", "4.56 s", "2.1 h" */
struct figure_text format_bytes(double bytes);     /* "512 B", "1.5 MiB" */
struct figure_text format_count(double count);     /* "1,234,567" */
struct figure_text format_share(double share);     /* "63%", "4.2%", "<0.1%" */
struct figure_text format_amount(double amount);   /* three digits: "0.0123", "45.6", "7,890" */

/* "63% (61% to 65%)", or "63%" if the interval is too narrow to show. "not measured" for NAN. */
struct figure_text format_estimate(struct estimate estimate, struct figure_text (*format)(double));

static inline const char *plural_s(double count)
{
    return count == 1 ? "" : "s";
}

/* The unit for the costs of a run that used so many core-hours: a short test would otherwise cost
 * 0.000417 of them. */
struct cost_unit {
    const char *name; /* "seconds" or "hours" */
    double per_hour;
};
struct cost_unit cost_unit_for(double core_hours);

/* "solve (grid.c:42)", "solve (libgrid.so+0x1a2b)" or the function alone, from an object with the
 * keys of a place. It is still users' text. Free it with g_free(). */
char *format_place(const json_t *place);

/* The same in at most `longest` characters. C++ names can fill a screen, and the end, with its file
 * and line, tells most. */
char *format_short_place(const json_t *place, long longest);

/* Appends any bytes so that a terminal shows them and obeys nothing in them: control and
 * direction characters, newlines too, and invalid UTF-8 become '?'. NULL appends nothing. */
void text_append(GString *out, const char *bytes);

/* Appends one line and its newline. The whole of it passes through text_append(). */
void text_line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, wrapped at TEXT_WIDTH: `lead` starts the first line, and as many spaces the others. */
#define TEXT_WIDTH 100
void text_paragraph(GString *out, const char *lead, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends one CSV field of text, without a comma. It is quoted as needed, and what a spreadsheet
 * would run as a formula gets a leading apostrophe. */
void csv_append_text(GString *out, const char *bytes);

/* Appends a JSON scalar as one CSV field: nothing for null or NULL. */
void csv_append_value(GString *out, const json_t *value);

#endif
