/* One table of a report as CSV, with the run's number in the first column. */
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/json_scan.h"
#include "aggregator/output.h"
#include "aggregator/render/format.h"
#include "aggregator/render/rank_calls.h"
#include "aggregator/render/selection.h"

/* Keys and values: a run has the most. */
#define MAX_PIECES 256

/* A column is a path of keys, "open_call.name". One that ends in '~' is an estimate, and is
 * followed by the two ends of its interval. */
static const struct table {
    const char *name;
    bool is_long;
    const char *columns;
} tables[] = {
    {"runs", false,
     "step ranks nodes complete seconds core_hours core_hours_lost mpi_share~ efficiency.parallel~ "
     "efficiency.load_balance~ efficiency.communication~ verdict.grade"},
    {"calls", false, "name family count seconds~ bytes_sent~ bytes_received~ max_seconds basis"},
    {"sites", false,
     "call function file line count~ seconds~ bytes_sent~ bytes_received~ module offset"},
    {"per_rank", true,
     "rank host executable sampled finished seconds mpi_seconds~ looks open_call.name "
     "open_call.peer open_call.seconds open_call.function open_call.file open_call.line"},
    {"pairs", true, "from to messages bytes"},
    {"executables", false,
     "name path rank_count rank_list sampled seconds mpi_share~ efficiency.parallel~ "
     "efficiency.load_balance~ efficiency.communication~"},
    {"executable_traffic", false, "from to messages~ bytes~"},
    {"regions", false, "path visits seconds total_seconds mpi_seconds~"},
    {"communicators", false,
     "name size remote_size made_by instances calls~ seconds~ bytes_sent~ bytes_received~"},
    {"open_calls", false,
     "name function file line rank_count rank_list min_seconds max_seconds peers.rank_list"},
    {"hotspots", false, "function file line self_share~ total_share~"},
    {"waits", false, "kind seconds count call function file line inferred_seconds"},
    {"findings", false, "kind title text advice rank_count core_hours call function file line"},
};

struct column {
    char **keys;
    int end; /* of the interval, or -1 */
};

struct csv {
    const char *path;
    const struct table *table;
    GArray *columns;
    struct output_buffer output;
    GString *field;
};

static void add_column(struct csv *csv, const char *path, const char *key_suffix,
                       const char *heading_suffix, int end)
{
    g_autofree char *keys = g_strconcat(path, key_suffix, NULL);
    struct column column = {g_strsplit(keys, ".", -1), end};
    g_array_append_val(csv->columns, column);
    g_autofree char *heading = g_strconcat(",", path, heading_suffix, NULL);
    g_string_append(csv->output.text, g_strdelimit(heading, ".", '_'));
}

static void add_columns(struct csv *csv)
{
    g_auto(GStrv) paths = g_strsplit(csv->table->columns, " ", -1);
    for (char **path = paths; *path != NULL; path++) {
        char *mark = strchr(*path, '~');
        if (mark != NULL)
            *mark = '\0';
        add_column(csv, *path, "", "", -1);
        if (mark != NULL) {
            add_column(csv, *path, "_ci95", "_low", 0);
            add_column(csv, *path, "_ci95", "_high", 1);
        }
    }
    g_string_append_c(csv->output.text, '\n');
}

static void clear_column(void *column)
{
    g_strfreev(((struct column *)column)->keys);
}

static bool is_plain_number(struct json_piece value)
{
    size_t digits = 0;
    while (digits < value.length &&
           (g_ascii_isdigit(value.text[digits]) || value.text[digits] == '.'))
        digits++;
    return digits == value.length;
}

static bool is_word(struct json_piece value, const char *word)
{
    return value.length == strlen(word) && memcmp(value.text, word, value.length) == 0;
}

/* Only what is rare goes through Jansson. */
static void append_field(struct csv *csv, struct json_piece value)
{
    GString *out = append_string(csv->output.text, ",");
    if (value.length == 0 || is_word(value, "null"))
        return;
    if (is_plain_number(value) || is_word(value, "true") || is_word(value, "false")) {
        append_bytes(out, value.text, value.length);
    } else if (*value.text == '"' && value.length >= 2 &&
               memchr(value.text, '\\', value.length) == NULL) {
        append_bytes(g_string_truncate(csv->field, 0), value.text + 1, value.length - 2);
        csv_append_text(out, csv->field->str);
    } else {
        g_autoptr(json_t) parsed = json_loadb(value.text, value.length, JSON_DECODE_ANY, NULL);
        csv_append_value(out, parsed);
    }
}

static struct json_piece find_field(const struct column *column, const struct json_piece *members,
                                    size_t count)
{
    struct json_piece value = json_scan_member(members, count, column->keys[0]), inner[MAX_PIECES];
    for (char **key = column->keys + 1; *key != NULL; key++)
        value = json_scan_member(inner, json_scan(value, inner, MAX_PIECES), *key);
    if (column->end < 0)
        return value;
    return json_scan(value, inner, 2) == 2 ? inner[column->end] : (struct json_piece){0};
}

static void begin_table(void *data, json_t *report)
{
    const struct csv *csv = data;
    report_warn_if_partial(report, csv->path);
    if (g_str_equal(csv->table->name, "waits"))
        report_warn_of_gaps(report, GAPS_IN_WAITS);
    else if (g_str_equal(csv->table->name, "hotspots"))
        report_warn_of_gaps(report, GAPS_IN_SAMPLES);
}

static void write_row(void *data, json_t *run, G_GNUC_UNUSED const char *array, const char *text,
                      size_t length)
{
    struct csv *csv = data;
    struct json_piece members[MAX_PIECES];
    size_t count = json_scan((struct json_piece){text, length}, members, MAX_PIECES);
    json_append_value(csv->output.text, json_object_get(run, "number"));
    for (guint i = 0; i < csv->columns->len; i++)
        append_field(csv,
                     find_field(&g_array_index(csv->columns, struct column, i), members, count));
    append_string(csv->output.text, "\n");
    output_flush_if_full(&csv->output);
}

/* Returns a new reference, or NULL if the report does not have the table for the selection. */
static json_t *rows_of(json_t *run, const struct selection *selection, const char *name)
{
    if (g_str_equal(name, "runs"))
        return selects_ranks(selection) ? NULL : json_pack("[O]", run);
    if (selection->executable != NULL && json_array_size(json_object_get(run, "executables")) > 1)
        return json_incref(json_object_get(selected_executable(selection, run), name));
    if (selection->rank < 0 && selection->node == NULL)
        return json_incref(json_object_get(run, name));
    if (g_str_equal(name, "calls"))
        return calls_of_loaded_ranks(run);
    json_t *detail = json_array_get(json_object_get(run, "rank_details"), 0);
    return selection->rank >= 0 ? json_incref(json_object_get(detail, name)) : NULL;
}

static int write_table(struct csv *csv, const struct selection *selection, struct error *error)
{
    if (csv->table->is_long)
        return selection_stream(csv->path, selection, csv->table->name,
                                (struct row_visitor){csv, begin_table, write_row}, error);
    bool needs_rows = selection->rank >= 0 || selection->node != NULL;
    struct report_parts parts = {.keep = needs_rows ? keep_every_row : NULL,
                                 .key = csv->table->name};
    g_autoptr(json_t) report = selection_load(csv->path, selection, parts, error);
    if (report == NULL)
        return -1;
    begin_table(csv, report);
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *runs = json_object_get(report, "runs");
    bool found = !selects_ranks(selection);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        g_autoptr(json_t) rows = rows_of(run, selection, csv->table->name);
        found |= rows != NULL;
        for (size_t row = 0; row < json_array_size(rows); row++) {
            json_append_value(g_string_truncate(text, 0), json_array_get(rows, row));
            write_row(csv, run, NULL, text->str, text->len);
        }
    }
    return found ? 0
                 : error_set(error, "the report has no %s of just those ranks", csv->table->name);
}

static int refuse_table(const char *name, struct error *error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_string_append_printf(names, i > 0 ? ", %s" : "%s", tables[i].name);
    return error_set(error, "there is no table '%s'. The tables are: %s", name, names->str);
}

int render_csv(const char *path, const struct selection *selection, const char *table, FILE *out,
               struct error *error)
{
    g_autoptr(GString) field = g_string_new(NULL);
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_set_clear_func(columns, clear_column);
    struct csv csv = {.path = path, .columns = columns, .field = field};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_str_equal(tables[i].name, table))
            csv.table = &tables[i];
    }
    if (csv.table == NULL)
        return refuse_table(table, error);
    csv.output = (struct output_buffer){out, g_string_new("run"), false};
    add_columns(&csv);
    return output_close(&csv.output, write_table(&csv, selection, error), error);
}
