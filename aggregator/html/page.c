#include "aggregator/html/page.h"

GString *html_page_begin(const char *title)
{
    GString *page = g_string_new(NULL);
    html_append(page, "<!doctype html>\n<meta charset=\"utf-8\"><title>%s</title>\n", title);
    return page;
}

char *html_page_end(GString *page)
{
    return g_string_free(page, FALSE);
}

void html_append(GString *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page, markup);
}
