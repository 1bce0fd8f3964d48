#include "aggregator/html/page.h"

#include "aggregator/html/assets.h"
#include "aggregator/json.h"

#define SHA256_SIZE 32

/* The browser then runs that script and no other, whatever a name on the page may hold. */
static char *script_permission(const char *script)
{
    if (script == NULL)
        return g_strdup("'none'");
    guint8 digest[SHA256_SIZE];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    return g_strdup_printf("'sha256-%s'", hash);
}

static GString *page_begin(const char *title, const char *style, const char *script)
{
    g_autofree char *permission = script_permission(script);
    GString *page = g_string_new("<!doctype html>\n<html lang=\"en\">\n<head>\n");
    g_string_append_printf(
        page,
        "<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src %s\">\n<style>\n%s</style>\n",
        permission, style);
    html_append(page, "<title>%s</title>\n</head>\n<body>\n", title);
    return page;
}

GString *html_page_begin(const char *title)
{
    return page_begin(title, asset_page_style, NULL);
}

GString *html_mail_begin(const char *title)
{
    return page_begin(title, asset_mail_style, NULL);
}

GString *html_app_begin(const char *title, const char *style, const char *script)
{
    g_autofree char *styles = g_strconcat(asset_page_style, style, NULL);
    return page_begin(title, styles, script);
}

char *html_page_end(GString *page)
{
    g_string_append(page, "</body>\n</html>\n");
    return g_string_free(page, FALSE);
}

char *html_app_end(GString *page, const char *data, const char *script)
{
    g_string_append_printf(page,
                           "<script type=\"application/json\" id=\"data\">%s</script>\n"
                           "<script type=\"module\">%s</script>\n",
                           data, script);
    return html_page_end(page);
}

char *html_data(const json_t *value)
{
    g_autoptr(GString) json = g_string_new(NULL);
    json_append_value(json, value);
    /* Not g_string_replace(), which moves the rest of the text at each of C++'s many brackets. */
    g_auto(GStrv) pieces = g_strsplit(json->str, "<", -1);
    return g_strjoinv("\\u003c", pieces);
}

void html_append(GString *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page, markup);
}
