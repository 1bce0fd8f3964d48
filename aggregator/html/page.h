/* What every page shares: the frame, the style, and text that stays text. */
#ifndef MPIPROF_HTML_PAGE_H
#define MPIPROF_HTML_PAGE_H

#include <glib.h>

/* Starts a styled page, light and dark, that loads nothing and runs no script. `title` is text.
 * h1, h2, p, table and <section> (a card) are styled; class "number" aligns a cell to the right,
 * and "note" makes small print. */
GString *html_page_begin(const char *title);

/* Ends the page and frees `page`. The caller frees the result with g_free. */
char *html_page_end(GString *page);

/* Appends printf-style: `format` is markup, and every argument is escaped as text, which is also
 * safe inside a quoted attribute. Strings must be UTF-8, as all from Jansson are. */
void html_append(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
