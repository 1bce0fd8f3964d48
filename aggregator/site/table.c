#include "aggregator/site/table.h"

#include <math.h>
#include <time.h>

#include "aggregator/html/page.h"
#include "aggregator/json.h"
#include "aggregator/render/text_table.h"

#define LAST_DATE 253402300799.0 /* the end of the year 9999 */

struct figure_text format_date(double seconds)
{
    struct figure_text date = {"-"};
    struct tm fields;
    if (seconds >= 0 && seconds <= LAST_DATE)
        strftime(date.text, sizeof date.text, "%F %R",
                 localtime_r(&(time_t){(time_t)seconds}, &fields));
    return date;
}

/* `figure` holds the text if the cell is a number. */
static const char *cell_text(const struct column *column, const json_t *row,
                             struct figure_text *figure)
{
    const char *text = json_get_text(row, column->key);
    if (column->format == NULL)
        return text != NULL ? text : "-";
    *figure = column->format(json_get_number(row, column->key));
    return figure->text;
}

void table_append_text(GString *out, const struct column *columns, const json_t *rows,
                       size_t max_rows)
{
    g_autoptr(GString) headings = g_string_new(NULL);
    for (const struct column *column = columns; column->key != NULL; column++)
        g_string_append_printf(headings, "%s%s%s", column > columns ? "|" : "",
                               column->format != NULL ? ">" : "", column->heading);
    struct text_table *table = text_table_create(headings->str);
    for (size_t row = 0; row < MIN(json_array_size(rows), max_rows); row++) {
        struct figure_text figures[TABLE_MAX_COLUMNS];
        const char *cells[TABLE_MAX_COLUMNS] = {0};
        for (size_t i = 0; columns[i].key != NULL; i++)
            cells[i] = cell_text(&columns[i], json_array_get(rows, row), &figures[i]);
        text_table_add(table, cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6],
                       cells[7], cells[8], cells[9]);
    }
    text_table_finish(table, out);
    if (json_array_size(rows) > max_rows)
        text_line(out, "  and %zu more", json_array_size(rows) - max_rows);
}

/* Mail clients drop style sheets, so the alignment is in the cell. */
static void append_cell(GString *out, const char *tag, const struct column *column,
                        const char *text)
{
    html_append(out, "<%s style=\"text-align:%s;padding:2px 8px\">%s</%s>", tag,
                column->format != NULL ? "right" : "left", text, tag);
}

void table_append_html(GString *out, const struct column *columns, const json_t *rows,
                       size_t max_rows)
{
    g_string_append(out, "<table>\n<tr>");
    for (const struct column *column = columns; column->key != NULL; column++)
        append_cell(out, "th", column, column->heading);
    for (size_t row = 0; row < MIN(json_array_size(rows), max_rows); row++) {
        struct figure_text figure;
        g_string_append(out, "</tr>\n<tr>");
        for (const struct column *column = columns; column->key != NULL; column++)
            append_cell(out, "td", column, cell_text(column, json_array_get(rows, row), &figure));
    }
    g_string_append(out, "</tr>\n</table>\n");
    if (json_array_size(rows) > max_rows)
        html_append(out, "<p class=\"note\">and %zu more</p>\n", json_array_size(rows) - max_rows);
}

void table_append_csv(GString *out, const char *const *keys, const json_t *rows)
{
    for (const char *const *key = keys; *key != NULL; key++)
        g_string_append_printf(out, "%s%c", *key, key[1] != NULL ? ',' : '\n');
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (const char *const *key = keys; *key != NULL; key++) {
            csv_append_value(out, json_object_get(json_array_get(rows, row), *key));
            g_string_append_c(out, key[1] != NULL ? ',' : '\n');
        }
    }
}
