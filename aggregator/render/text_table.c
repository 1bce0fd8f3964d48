#include "aggregator/render/text_table.h"

#include <stdbool.h>

#include "aggregator/render/format.h"

struct column {
    bool to_the_right;
    int width;
};

struct text_table {
    guint column_count;
    struct column *columns;
    GPtrArray *cells; /* row by row, the headings first */
};

static int display_width(const char *text)
{
    int width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

static void add_cell(struct text_table *table, const char *bytes)
{
    GString *cell = g_string_new(NULL);
    text_append(cell, bytes);
    struct column *column = &table->columns[table->cells->len % table->column_count];
    int width = display_width(cell->str);
    column->width = MAX(column->width, width);
    g_ptr_array_add(table->cells, g_string_free(cell, FALSE));
}

struct text_table *text_table_create(const char *headings)
{
    g_auto(GStrv) names = g_strsplit(headings, "|", -1);
    struct text_table *table = g_new0(struct text_table, 1);
    table->column_count = g_strv_length(names);
    table->columns = g_new0(struct column, table->column_count);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < table->column_count; i++) {
        table->columns[i].to_the_right = names[i][0] == '>';
        add_cell(table, names[i] + table->columns[i].to_the_right);
    }
    return table;
}

void text_table_add(struct text_table *table, ...)
{
    va_list cells;
    va_start(cells, table);
    for (guint i = 0; i < table->column_count; i++)
        add_cell(table, va_arg(cells, const char *));
    va_end(cells);
}

static void append_row(const struct text_table *table, guint first_cell, GString *out)
{
    int spaces = 0; /* held back, so that no line ends in them */
    for (guint i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const char *cell = table->cells->pdata[first_cell + i];
        int padding = column->width - display_width(cell);
        spaces += column->width > 0 ? 2 : 0;
        spaces += column->to_the_right ? padding : 0;
        if (*cell != '\0') {
            g_string_append_printf(out, "%*s%s", spaces, "", cell);
            spaces = 0;
        }
        spaces += column->to_the_right ? 0 : padding;
    }
    g_string_append_c(out, '\n');
}

void text_table_finish(struct text_table *table, GString *out)
{
    if (table->cells->len > table->column_count) {
        for (guint cell = 0; cell < table->cells->len; cell += table->column_count)
            append_row(table, cell, out);
    }
    g_ptr_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}
