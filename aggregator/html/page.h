/* What every page shares: the frame, the style, and text that stays text. */
#ifndef MPIPROF_HTML_PAGE_H
#define MPIPROF_HTML_PAGE_H

#include <glib.h>
#include <jansson.h>

/* Starts a styled page, light and dark, that loads nothing and runs no script. `title` is text.
 * h1, h2, p, table and <section> (a card) are styled; class "number" aligns a cell to the right,
 * and "note" makes small print. */
GString *html_page_begin(const char *title);

/* The same for the HTML part of a mail, in a style that mail clients understand. */
GString *html_mail_begin(const char *title);

/* Ends the page and frees `page`. The caller frees the result with g_free. */
char *html_page_end(GString *page);

/* Appends printf-style: `format` is markup, and every argument is escaped as text, which is also
 * safe inside a quoted attribute. Strings must be UTF-8, as all from Jansson are. */
void html_append(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Like html_page_begin(), with more `style`, for a page that runs `script` and no other. */
GString *html_app_begin(const char *title, const char *style, const char *script);

/* Like html_page_end(). Embeds `data`, from html_data(), and the `script` that reads it. */
char *html_app_end(GString *page, const char *data, const char *script);

/* JSON in which no name can end the element that holds it. The caller frees it. */
char *html_data(const json_t *value);

#endif
