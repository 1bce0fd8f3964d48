/* One table of a report as CSV, with the run's number in the first column. */
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/selection.h"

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
    {"hotspots", false, "function file line self_share total_share"},
    {"waits", false, "kind seconds count call function file line inferred_seconds"},
    {"findings", false, "kind title text advice rank_count core_hours call function file line"},
};

struct column {
    char **keys;
    int end; /* of the interval, or -1 */
};

struct csv {
    const struct table *table;
    GArray *columns;
    GString *text; /* not yet written: nothing is, before a row has matched */
    FILE *out;
};

static void add_column(struct csv *csv, const char *path, const char *key_suffix,
                       const char *heading_suffix, int end)
{
    g_autofree char *keys = g_strconcat(path, key_suffix, NULL);
    struct column column = {g_strsplit(keys, ".", -1), end};
    g_array_append_val(csv->columns, column);
    g_autofree char *heading = g_strconcat(",", path, heading_suffix, NULL);
    g_string_append(csv->text, g_strdelimit(heading, ".", '_'));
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
    g_string_append_c(csv->text, '\n');
}

static void clear_column(void *column)
{
    g_strfreev(((struct column *)column)->keys);
}

static void flush_text(struct csv *csv)
{
    fwrite(csv->text->str, 1, csv->text->len, csv->out);
    g_string_truncate(csv->text, 0);
}

static void write_row(struct csv *csv, json_int_t run, const json_t *row)
{
    append_integer(csv->text, run);
    for (guint i = 0; i < csv->columns->len; i++) {
        const struct column *column = &g_array_index(csv->columns, struct column, i);
        const json_t *value = row;
        for (char **key = column->keys; *key != NULL; key++)
            value = json_object_get(value, *key);
        csv_append_value(g_string_append_c(csv->text, ','),
                         column->end < 0 ? value : json_array_get(value, (size_t)column->end));
    }
    g_string_append_c(csv->text, '\n');
    flush_text(csv);
}

/* A rank's counts end its row. They are in no column, and would be most of the parsing. */
static json_t *parse_row(const char *text, size_t length)
{
    static const char counts[] = ",\"counts\":{";
    const char *start = memmem(text, length, counts, strlen(counts)), *end = text + length;
    if (start == NULL || memchr(start, '}', (size_t)(end - start)) != end - 2)
        return json_loadb(text, length, 0, NULL);
    g_autoptr(GString) shortened = g_string_new_len(text, start - text);
    return json_loads(g_string_append_c(shortened, '}')->str, 0, NULL);
}

static int write_long_row(void *csv, size_t run, G_GNUC_UNUSED const char *array, const char *text,
                          size_t length)
{
    g_autoptr(json_t) row = parse_row(text, length);
    write_row(csv, (json_int_t)run + 1, row);
    return false;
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

static int write_table(struct csv *csv, const char *path, const struct selection *selection,
                       struct error *error)
{
    bool needs_rows = !csv->table->is_long && (selection->rank >= 0 || selection->node != NULL);
    struct report_parts parts = {.keep = needs_rows ? keep_every_row : NULL,
                                 .key = csv->table->name};
    g_autoptr(json_t) report = selection_load(path, selection, parts, error);
    if (report == NULL)
        return -1;
    if (csv->table->is_long) {
        parts =
            (struct report_parts){.keep = write_long_row, .data = csv, .array = csv->table->name};
        if (report_check(path, error) < 0)
            return -1;
        g_autoptr(json_t) streamed = selection_load(path, selection, parts, error);
        return streamed != NULL ? 0 : -1;
    }
    json_t *runs = json_object_get(report, "runs");
    bool found = !selects_ranks(selection);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        g_autoptr(json_t) rows = rows_of(run, selection, csv->table->name);
        found |= rows != NULL;
        for (size_t row = 0; row < json_array_size(rows); row++)
            write_row(csv, json_integer_value(json_object_get(run, "number")),
                      json_array_get(rows, row));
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
    g_autoptr(GString) text = g_string_new("run");
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_set_clear_func(columns, clear_column);
    struct csv csv = {.columns = columns, .text = text, .out = out};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (g_str_equal(tables[i].name, table))
            csv.table = &tables[i];
    }
    if (csv.table == NULL)
        return refuse_table(table, error);
    add_columns(&csv);
    if (write_table(&csv, path, selection, error) < 0)
        return -1;
    flush_text(&csv);
    return 0;
}
