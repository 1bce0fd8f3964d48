/* A comparison as text and as CSV. */
#include <math.h>
#include <stdio.h>

#include "aggregator/diff/diff.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"

#define ROWS_SHOWN 8
#define LONGEST_PLACE 56

static const struct table {
    const char *key, *title, *headings, *because;
} tables[] = {
    {"calls", "By MPI call", "Call|>A|>B|>Change|>Calls in A|>Calls in B",
     "a job has no MPI figures"},
    {"sites", "By call site", "Call site|>A|>B|>Change", "a job has no sampled rank"},
    {"functions", "By function (CPU time outside MPI)", "Function|>A|>B|>Change",
     "a job has no CPU samples"},
};

static void append_side(GString *out, const char *letter, json_t *side)
{
    json_t *job = json_object_get(side, "job");
    g_autofree char *id = json_get_job_id(job);
    const char *name = json_get_text(job, "name");
    const char *program = json_get_text(side, "program");
    g_autoptr(GString) line = g_string_new(program != NULL ? program : "an unknown program");
    if (id[0] != '\0')
        g_string_append_printf(line, ", job %s (%s)", id, name != NULL ? name : "no name");
    if (json_get_number(side, "runs") > 1)
        g_string_append_printf(line, ", run %.0f of %.0f", json_get_number(side, "number"),
                               json_get_number(side, "runs"));
    if (!json_is_true(json_object_get(side, "complete")))
        g_string_append(line, ", which did not finish");
    text_line(out, "%s: %s", letter, line->str);
}

static void append_speed(GString *out, json_t *diff)
{
    double speedup = json_get_number(diff, "speedup");
    json_t *scaling = json_object_get(diff, "scaling_efficiency");
    if (isnan(speedup)) {
        text_line(out, "Speed-up: not measured, because a job did not run to its end.");
        return;
    }
    text_line(out, "Speed-up %s: B took %s %s time than A.", format_amount(speedup).text,
              format_share(fabs(1 / speedup - 1)).text, speedup >= 1 ? "less" : "more");
    if (json_is_object(scaling))
        text_paragraph(out, "",
                       "Scaling efficiency from %s to %s ranks: %s if the problem is the same "
                       "(strong), %s if it grew with the ranks (weak).",
                       format_count(json_get_number(json_object_get(diff, "a"), "ranks")).text,
                       format_count(json_get_number(json_object_get(diff, "b"), "ranks")).text,
                       format_share(json_get_number(scaling, "strong")).text,
                       format_share(json_get_number(scaling, "weak")).text);
}

static void append_totals(GString *out, json_t *a, json_t *b)
{
    static const struct {
        const char *label, *group, *key;
        struct figure_text (*format)(double);
    } rows[] = {
        {"Ranks", NULL, "ranks", format_count},
        {"Nodes", NULL, "nodes", format_count},
        {"Run time", NULL, "seconds", format_seconds},
        {"Core-hours", NULL, "core_hours", format_amount},
        {"Time in MPI", NULL, "mpi_share", format_share},
        {"Parallel efficiency", "efficiency", "parallel", format_share},
        {"  Load balance", "efficiency", "load_balance", format_share},
        {"  Communication", "efficiency", "communication", format_share},
    };
    struct text_table *table = text_table_create("Whole run|>A|>B");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct figure_text cells[2];
        for (int side = 0; side < 2; side++) {
            json_t *owner = side == 0 ? a : b;
            if (rows[i].group != NULL)
                owner = json_object_get(owner, rows[i].group);
            cells[side] = format_estimate(json_get_estimate(owner, rows[i].key), rows[i].format);
        }
        text_table_add(table, rows[i].label, cells[0].text, cells[1].text);
    }
    text_table_finish(table, out);
}

static void append_findings(GString *out, const char *lead, json_t *findings)
{
    size_t i;
    json_t *finding;
    json_array_foreach(findings, i, finding)
    {
        const char *title = json_get_text(finding, "title");
        if (title != NULL)
            text_paragraph(out, lead, "%s", title);
    }
}

static struct figure_text format_change(double seconds)
{
    struct figure_text result;
    snprintf(result.text, sizeof result.text, "%s%.60s", seconds > 0 ? "+" : "",
             format_seconds(seconds).text);
    return result;
}

static struct figure_text change_cell(json_t *row)
{
    struct estimate change = json_get_estimate(row, "change");
    if (change.low < 0 && change.high > 0)
        return (struct figure_text){"within the noise"};
    if (!isnan(change.value))
        return format_estimate(change, format_change);
    const char *only_in = json_get_text(row, "only_in");
    if (only_in == NULL)
        return (struct figure_text){"-"};
    /* Not "gone" or "new": the other job's sample may just have missed it. */
    return g_str_equal(only_in, "a") ? (struct figure_text){"seen only in A"}
                                     : (struct figure_text){"seen only in B"};
}

static struct figure_text seconds_cell(json_t *row, const char *key)
{
    double seconds = json_get_number(row, key);
    if (!isnan(seconds))
        return format_seconds(seconds);
    return json_get_text(row, "only_in") != NULL ? (struct figure_text){"not seen"}
                                                 : (struct figure_text){"not measured"};
}

static struct figure_text count_cell(json_t *row, const char *key)
{
    double count = json_get_number(row, key);
    return count == round(count) ? format_count(count) : format_amount(count);
}

static char *row_name(json_t *row, bool whole)
{
    const char *call = json_get_text(row, "call"), *function = json_get_text(row, "function");
    if (function == NULL)
        return g_strdup(call);
    g_autofree char *shown = format_short_place(row, whole ? LONG_MAX : LONGEST_PLACE);
    return call != NULL ? g_strdup_printf("%s in %s", call, shown) : g_steal_pointer(&shown);
}

static void append_changes(GString *out, const struct table *kind, json_t *rows, bool all)
{
    g_string_append_c(out, '\n');
    if (!json_is_array(rows)) {
        text_line(out, "%s: not measured, because %s.", kind->title, kind->because);
        return;
    }
    size_t count = json_array_size(rows), shown = all ? count : MIN(count, ROWS_SHOWN);
    text_line(out, "%s, for the average rank", kind->title);
    struct text_table *table = text_table_create(kind->headings);
    for (size_t i = 0; i < shown; i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *name = row_name(row, all);
        text_table_add(table, name, seconds_cell(row, "seconds_a").text,
                       seconds_cell(row, "seconds_b").text, change_cell(row).text,
                       count_cell(row, "count_a").text, count_cell(row, "count_b").text);
    }
    text_table_finish(table, out);
    if (shown < count)
        text_line(out, "  and %zu more: see --all", count - shown);
}

void diff_append_text(GString *out, json_t *diff, bool all)
{
    json_t *a = json_object_get(diff, "a"), *b = json_object_get(diff, "b");
    append_side(out, "A", a);
    append_side(out, "B", b);
    g_string_append_c(out, '\n');
    append_speed(out, diff);
    append_findings(out, "Found only in A: ", json_object_get(diff, "findings_gone"));
    append_findings(out, "Found only in B: ", json_object_get(diff, "findings_new"));
    g_string_append_c(out, '\n');
    append_totals(out, a, b);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        append_changes(out, &tables[i], json_object_get(diff, tables[i].key), all);
}

static void append_csv_row(GString *out, const char *table, json_t *row, const char *const *keys)
{
    g_string_append(out, table);
    for (; *keys != NULL; keys++) {
        g_string_append_c(out, ',');
        csv_append_value(out, json_object_get(row, *keys));
    }
    for (size_t end = 0; end < 2; end++) {
        g_string_append_c(out, ',');
        csv_append_value(out, json_array_get(json_object_get(row, "change_ci95"), end));
    }
    g_string_append_c(out, '\n');
}

void diff_append_csv(GString *out, json_t *diff)
{
    static const char *const keys[] = {"call",    "function",  "file",      "line",   "count_a",
                                       "count_b", "seconds_a", "seconds_b", "change", NULL};
    g_autofree char *headings = g_strjoinv(",", (char **)keys);
    g_string_append_printf(out, "table,%s,change_low,change_high\n", headings);
    for (size_t t = 0; t < G_N_ELEMENTS(tables); t++) {
        size_t i;
        json_t *row;
        json_array_foreach(json_object_get(diff, tables[t].key), i, row)
            append_csv_row(out, tables[t].key, row, keys);
    }
}
