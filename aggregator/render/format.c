#include "aggregator/render/format.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "aggregator/json.h"

G_GNUC_PRINTF(1, 2) static struct figure_text figure(const char *format, ...)
{
    struct figure_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct figure_text format_count(double count)
{
    if (isnan(count))
        return figure("-");
    if (fabs(count) >= 1e18)
        return figure("%.3g", count);
    if (fabs(round(count)) < 1000)
        return figure("%lld", llround(count));
    long long whole = llround(count);
    lldiv_t parts = lldiv(whole, 1000);
    return figure("%s,%03lld", format_count((double)parts.quot).text, llabs(parts.rem));
}

struct figure_text format_amount(double amount)
{
    if (isnan(amount) || amount == 0 || fabs(amount) >= 99.95)
        return format_count(amount);
    int decimals = 2 - (int)floor(log10(fabs(amount) * 1.0005));
    return figure("%.*f", MIN(decimals, 9), amount);
}

struct unit {
    const char *name;
    double size;
    double below; /* the next unit takes over from here */
};

static struct figure_text in_units(double value, const struct unit *unit)
{
    if (isnan(value))
        return figure("-");
    while (unit[1].name != NULL && fabs(value) >= unit->below * unit->size)
        unit++;
    return figure("%s %s", format_amount(value / unit->size).text, unit->name);
}

struct figure_text format_seconds(double seconds)
{
    static const struct unit units[] = {
        {"ns", 1e-9, 999.5}, {"us", 1e-6, 999.5}, {"ms", 1e-3, 999.5}, {"s", 1, 300},
        {"min", 60, 120},    {"h", 3600, 0},      {NULL, 0, 0},
    };
    return seconds == 0 ? figure("0 s") : in_units(seconds, units);
}

struct figure_text format_bytes(double bytes)
{
    static const struct unit units[] = {
        {"KiB", 0x1p10, 1024}, {"MiB", 0x1p20, 1024}, {"GiB", 0x1p30, 1024},
        {"TiB", 0x1p40, 1024}, {"PiB", 0x1p50, 0},    {NULL, 0, 0},
    };
    return fabs(bytes) < 1024 ? figure("%.0f B", bytes) : in_units(bytes, units);
}

struct figure_text format_share(double share)
{
    double percent = share * 100;
    if (isnan(share))
        return figure("-");
    if (percent > 0 && percent < 0.05)
        return figure("<0.1%%");
    if (percent >= 99.95 && percent < 100)
        return figure(">99.9%%");
    bool needs_decimal = (percent != 0 && fabs(percent) < 9.95) || (percent > 99 && percent < 100);
    return figure("%.*f%%", needs_decimal ? 1 : 0, percent);
}

struct figure_text format_estimate(struct estimate estimate, struct figure_text (*format)(double))
{
    if (isnan(estimate.value))
        return figure("not measured");
    struct figure_text low = format(estimate.low), high = format(estimate.high);
    if (g_str_equal(low.text, high.text))
        return figure("%s%s", estimate.low < estimate.high && g_ascii_isdigit(*low.text) ? "~" : "",
                      format(estimate.value).text);
    return figure("%s (%s to %s)", format(estimate.value).text, low.text, high.text);
}

struct cost_unit cost_unit_for(double core_hours)
{
    return core_hours < 0.1 ? (struct cost_unit){"seconds", 3600} : (struct cost_unit){"hours", 1};
}

char *format_place(const json_t *place)
{
    const char *function = json_get_text(place, "function");
    const char *file = json_get_text(place, "file");
    if (function == NULL)
        function = "an unknown place";
    const char *module = json_get_text(place, "module");
    json_t *offset = json_object_get(place, "offset");
    if (file == NULL &&
        (module == NULL || !json_is_integer(offset) || strstr(function, "+0x") != NULL))
        return g_strdup(function);
    if (file == NULL) {
        g_autofree char *name = g_path_get_basename(module);
        return g_strdup_printf("%s (%s+0x%llx)", function, name, json_integer_value(offset));
    }
    g_autofree char *name = g_path_get_basename(file);
    double line = json_get_number(place, "line");
    if (!(line > 0))
        return g_strdup_printf("%s (%s)", function, name);
    return g_strdup_printf("%s (%s:%.0f)", function, name, line);
}

char *format_short_place(const json_t *place, long longest)
{
    g_autofree char *whole = format_place(place);
    glong excess = g_utf8_strlen(whole, -1) - longest;
    if (excess <= 0)
        return g_steal_pointer(&whole);
    return g_strconcat("...", g_utf8_offset_to_pointer(whole, excess + 3), NULL);
}

static bool is_shown_as_it_is(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append(GString *out, const char *bytes)
{
    while (bytes != NULL && *bytes != '\0') {
        const char *end = bytes;
        while (*end >= ' ' && *end <= '~')
            end++;
        append_bytes(out, bytes, (size_t)(end - bytes));
        if (*(bytes = end) == '\0')
            return;
        gunichar character = g_utf8_get_char_validated(bytes, -1);
        bool valid = g_unichar_validate(character);
        g_string_append_unichar(out, valid && is_shown_as_it_is(character) ? character : '?');
        bytes = valid ? g_utf8_next_char(bytes) : bytes + 1;
    }
}

void text_line(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_append(out, line);
    g_string_append_c(out, '\n');
}

void text_paragraph(GString *out, const char *lead, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t indent = strlen(lead), column = indent;
    text_append(out, lead);
    for (char **word = words; *word != NULL; word++) {
        size_t length = strlen(*word);
        if (word != words && column + 1 + length > TEXT_WIDTH) {
            g_string_append_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word != words) {
            g_string_append_c(out, ' ');
            column++;
        }
        text_append(out, *word);
        column += length;
    }
    g_string_append_c(out, '\n');
}

void csv_append_text(GString *out, const char *bytes)
{
    gsize start = out->len;
    /* CSV is read on terminals too. */
    text_append(out, bytes);
    char first = out->str[start + strspn(out->str + start, " ")];
    if (first != '\0' && strchr("=+-@", first) != NULL)
        g_string_insert_c(out, (gssize)start, '\'');
    /* Some spreadsheets split at semicolons. */
    if (strpbrk(out->str + start, ",;\"") == NULL)
        return;
    g_autofree char *field = g_strdup(out->str + start);
    g_string_append_c(g_string_truncate(out, start), '"');
    for (const char *next = field; *next != '\0'; next++) {
        if (*next == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *next);
    }
    g_string_append_c(out, '"');
}

void csv_append_value(GString *out, const json_t *value)
{
    if (json_is_string(value))
        csv_append_text(out, json_string_value(value));
    else if (json_is_number(value) || json_is_boolean(value))
        json_append_value(out, value);
}
