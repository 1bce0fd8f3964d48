/* Aligned columns for a terminal. Cells pass through text_append(). */
#ifndef MPIPROF_RENDER_TEXT_TABLE_H
#define MPIPROF_RENDER_TEXT_TABLE_H

#include <glib.h>

struct text_table;

/* `headings` is like "Call|>Count|>Time": '>' aligns a column to the right. */
struct text_table *text_table_create(const char *headings);

/* Adds a row: one string, which may be NULL, for each column. */
void text_table_add(struct text_table *table, ...);

/* Appends the headings and the rows, indented by two spaces, and destroys the table. A table
 * without rows appends nothing. */
void text_table_finish(struct text_table *table, GString *out);

#endif
