#include "aggregator/render/text_blocks.h"

#include <math.h>
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"

#define SUMMARY_ROWS 5
#define FEWEST_ROWS 3
#define NOTABLE_SHARE 0.01
#define SUMMARY_RANKS 16
#define SUMMARY_RUNS 10
#define SUMMARY_FRAMES 6
#define LONGEST_RANK_LIST 32
#define LONGEST_PLACE 64

#define COUNT(row, key) format_count(json_get_number(row, key)).text
#define SECONDS(row, key) format_seconds(json_get_number(row, key)).text
#define SHARE(row, key) format_share(json_get_number(row, key)).text

static size_t shown(size_t rows, size_t few, bool all)
{
    return all ? rows : MIN(rows, few);
}

static void finish_block(const char *heading, struct text_table *table, size_t shown_rows,
                         size_t rows, GString *out)
{
    if (shown_rows > 0 && shown_rows < rows)
        g_string_append_printf(out, "\n%s (%zu of %s)\n", heading, shown_rows,
                               format_count((double)rows).text);
    else if (shown_rows > 0)
        g_string_append_printf(out, "\n%s\n", heading);
    text_table_finish(table, out);
}

/* "~1.2 s" for an estimate. Where only the sampled ranks' part is known, ">=0.3 s". */
static struct figure_text marked_part(const json_t *row, const char *key, double whole,
                                      struct figure_text (*format)(double))
{
    struct estimate figure = json_get_estimate(row, key);
    double part = json_get_number(json_object_get(row, "sampled"), key);
    bool is_part = isnan(figure.value) && part > 0;
    struct figure_text value = format((is_part ? part : figure.value) / whole), result;
    const char *mark = is_part ? ">=" : figure.low < figure.high ? "~" : "";
    /* "<0.1%" needs no ~, and is no lower bound. */
    if (*value.text == '<')
        return is_part ? format(NAN) : value;
    g_snprintf(result.text, sizeof result.text, "%s%s", mark, value.text);
    return result;
}

static struct figure_text marked(const json_t *row, const char *key,
                                 struct figure_text (*format)(double))
{
    return marked_part(row, key, 1, format);
}

static struct figure_text share_of_time(const json_t *row, double seconds)
{
    struct estimate own = json_get_estimate(row, "seconds");
    if (isnan(own.value) || g_strcmp0(json_get_text(row, "family"), "startup") == 0)
        return format_share(NAN);
    return format_estimate(
        (struct estimate){own.value / seconds, own.low / seconds, own.high / seconds},
        format_share);
}

/* A summary spends its last rows only on what took a notable part of the time. */
static bool is_in_summary(const json_t *row, size_t index, double seconds)
{
    double own = fmax(json_get_number(row, "seconds"),
                      json_get_number(json_object_get(row, "sampled"), "seconds"));
    return index < FEWEST_ROWS || (index < SUMMARY_ROWS && !(own < NOTABLE_SHARE * seconds));
}

void print_calls(json_t *rows, double seconds, bool all, GString *out)
{
    struct text_table *table =
        text_table_create("Call|>Count|>Time|Share of the run|>Sent|>Received");
    size_t listed = 0, made = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (!all && g_strcmp0(json_get_text(row, "family"), "startup") == 0)
            continue;
        if (!is_in_summary(row, made++, seconds) && !all)
            continue;
        text_table_add(table, json_get_text(row, "name"), COUNT(row, "count"),
                       marked(row, "seconds", format_seconds).text,
                       share_of_time(row, seconds).text,
                       marked(row, "bytes_sent", format_bytes).text,
                       marked(row, "bytes_received", format_bytes).text);
        listed++;
    }
    finish_block("MPI calls, summed over the ranks", table, listed, made, out);
}

void print_sites(json_t *owner, double seconds, bool all, GString *out)
{
    json_t *rows = json_object_get(owner, "sites");
    size_t known = (size_t)json_integer_value(json_object_get(owner, "site_count"));
    struct text_table *table = text_table_create("Call|>Count|>Time|>Share|Called from");
    size_t count = 0;
    for (; count < json_array_size(rows); count++) {
        json_t *row = json_array_get(rows, count);
        if (!all && !is_in_summary(row, count, seconds))
            break;
        g_autofree char *place = format_short_place(row, all ? LONG_MAX : LONGEST_PLACE);
        text_table_add(table, json_get_text(row, "call"), marked(row, "count", format_count).text,
                       marked(row, "seconds", format_seconds).text,
                       marked_part(row, "seconds", seconds, format_share).text, place);
    }
    finish_block("Call sites", table, count, MAX(known, json_array_size(rows)), out);
}

void print_regions(json_t *rows, double seconds, bool all, GString *out)
{
    struct text_table *table =
        text_table_create("Region|>Visits|>Time|>Share|>Own time|>Of that in MPI");
    size_t count = shown(json_array_size(rows), SUMMARY_ROWS, all);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        text_table_add(table, json_get_text(row, "path"), COUNT(row, "visits"),
                       SECONDS(row, "total_seconds"),
                       format_share(json_get_number(row, "total_seconds") / seconds).text,
                       SECONDS(row, "seconds"), marked(row, "mpi_seconds", format_seconds).text);
    }
    finish_block("Regions", table, count, json_array_size(rows), out);
}

char *format_ranks(const json_t *set)
{
    const char *list = json_get_text(set, "rank_list");
    double count = json_get_number(set, "rank_count");
    if (list == NULL || !(count > 0))
        return g_strdup("");
    const char *comma =
        strlen(list) > LONGEST_RANK_LIST ? memrchr(list, ',', LONGEST_RANK_LIST) : NULL;
    if (comma == NULL)
        return g_strconcat(count == 1 ? "rank " : "ranks ", list, NULL);
    return g_strdup_printf("%s ranks: %.*s,...", format_count(count).text, (int)(comma - list),
                           list);
}

static char *format_open_call(const json_t *open_call)
{
    if (json_get_text(open_call, "name") == NULL)
        return g_strdup("");
    GString *text = g_string_new(json_get_text(open_call, "name"));
    if (json_get_number(open_call, "peer") >= 0)
        g_string_append_printf(text, " with rank %.0f", json_get_number(open_call, "peer"));
    g_autofree char *place = format_place(open_call);
    g_string_append_printf(text, " in %s", place);
    if (json_get_number(open_call, "seconds") > 0)
        g_string_append_printf(text, ", for %s or more", SECONDS(open_call, "seconds"));
    return g_string_free(text, FALSE);
}

void print_open_calls(json_t *rows, bool all, GString *out)
{
    struct text_table *table = text_table_create("Who|Call|With|>For at least|Called from");
    size_t count = shown(json_array_size(rows), SUMMARY_ROWS, all);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *ranks = format_ranks(row);
        g_autofree char *peers = format_ranks(json_object_get(row, "peers"));
        g_autofree char *place = format_short_place(row, all ? LONG_MAX : LONGEST_PLACE);
        text_table_add(table, ranks, json_get_text(row, "name"), peers, SECONDS(row, "min_seconds"),
                       place);
    }
    finish_block("Calls that were open when the run ended", table, count, json_array_size(rows),
                 out);
}

void print_executables(json_t *rows, GString *out)
{
    struct text_table *table = text_table_create("Executable|Ranks|Time in MPI|Load balance");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *ranks = format_ranks(row);
        struct estimate balance =
            json_get_estimate(json_object_get(row, "efficiency"), "load_balance");
        text_table_add(table, json_get_text(row, "name"), ranks,
                       format_estimate(json_get_estimate(row, "mpi_share"), format_share).text,
                       format_estimate(balance, format_share).text);
    }
    finish_block("Executables", table, json_array_size(rows), 0, out);
}

void print_executable_traffic(json_t *rows, bool all, GString *out)
{
    struct text_table *table = text_table_create("From|To|>Messages|>Bytes");
    size_t count = shown(json_array_size(rows), SUMMARY_ROWS, all);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        text_table_add(table, json_get_text(row, "from"), json_get_text(row, "to"),
                       marked(row, "messages", format_count).text,
                       marked(row, "bytes", format_bytes).text);
    }
    finish_block("Point-to-point traffic", table, count, json_array_size(rows), out);
}

void print_communicators(json_t *rows, GString *out)
{
    struct text_table *table =
        text_table_create("Communicator|>Size|>Seen|>Calls|>Time|>Sent|>Received");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = json_get_text(row, "name"), *maker = json_get_text(row, "made_by");
        g_autofree char *origin = g_strconcat("from ", maker != NULL ? maker : "MPI", NULL);
        text_table_add(table, name != NULL ? name : origin, COUNT(row, "size"),
                       COUNT(row, "instances"), marked(row, "calls", format_count).text,
                       marked(row, "seconds", format_seconds).text,
                       marked(row, "bytes_sent", format_bytes).text,
                       marked(row, "bytes_received", format_bytes).text);
    }
    finish_block("Communicators", table, json_array_size(rows), 0, out);
}

void print_message_sizes(json_t *calls, GString *out)
{
    struct text_table *table = text_table_create("Call|>From|>Below|>Transfers");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i), *sizes = json_object_get(call, "sizes");
        for (size_t bin = 0; bin < json_array_size(sizes); bin++, count++) {
            json_t *row = json_array_get(sizes, bin);
            text_table_add(table, bin == 0 ? json_get_text(call, "name") : NULL,
                           format_bytes(json_get_number(row, "min_bytes")).text,
                           format_bytes(json_get_number(row, "max_bytes") + 1).text,
                           COUNT(row, "count"));
        }
    }
    finish_block("Message sizes on the sampled ranks", table, count, 0, out);
}

void print_stacks(json_t *rows, bool all, GString *out)
{
    struct text_table *table = text_table_create("Call|>Count|>Time|Stack");
    size_t count = shown(json_array_size(rows), 1, all);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i), *frames = json_object_get(row, "frames");
        for (size_t depth = 0; depth < shown(json_array_size(frames), SUMMARY_FRAMES, all);
             depth++) {
            g_autofree char *place =
                format_short_place(json_array_get(frames, depth), all ? LONG_MAX : LONGEST_PLACE);
            if (depth > 0)
                text_table_add(table, NULL, NULL, NULL, place);
            else
                text_table_add(table, json_get_text(row, "call"),
                               marked(row, "count", format_count).text,
                               marked(row, "seconds", format_seconds).text, place);
        }
    }
    finish_block("Call stacks", table, count, json_array_size(rows), out);
}

void print_ranks(json_t *rows, bool all, GString *out)
{
    struct text_table *table = text_table_create(">Rank|Executable|Tier|>Time|In MPI|");
    size_t count = shown(json_array_size(rows), SUMMARY_RANKS, all);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        g_autofree char *rank = g_strdup_printf("%.0f", json_get_number(row, "rank"));
        g_autofree char *open_call = format_open_call(json_object_get(row, "open_call"));
        text_table_add(table, rank, json_get_text(row, "executable"),
                       json_is_true(json_object_get(row, "sampled")) ? "sampled" : "watched",
                       SECONDS(row, "seconds"),
                       format_estimate(json_get_estimate(row, "mpi_seconds"), format_seconds).text,
                       open_call);
    }
    finish_block("Ranks", table, count, json_array_size(rows), out);
}

/* The first few by `key`, or else all, in their own order. */
static GPtrArray *largest_rows(json_t *rows, const char *key, size_t few, bool all)
{
    size_t count = shown(json_array_size(rows), few, all);
    GPtrArray *largest = json_rows_by(rows, count < json_array_size(rows) ? key : NULL);
    g_ptr_array_set_size(largest, (int)count);
    return largest;
}

void print_pairs(json_t *rows, bool all, GString *out)
{
    g_autoptr(GPtrArray) largest = largest_rows(rows, "bytes", SUMMARY_ROWS, all);
    struct text_table *table = text_table_create(">From|>To|>Messages|>Bytes");
    for (guint i = 0; i < largest->len; i++) {
        json_t *row = largest->pdata[i];
        g_autofree char *from = g_strdup_printf("%.0f", json_get_number(row, "from"));
        g_autofree char *to = g_strdup_printf("%.0f", json_get_number(row, "to"));
        text_table_add(table, from, to, COUNT(row, "messages"),
                       format_bytes(json_get_number(row, "bytes")).text);
    }
    finish_block("Point-to-point traffic with a sampled end", table, largest->len,
                 json_array_size(rows), out);
}

void print_runs(json_t *rows, bool all, GString *out)
{
    g_autoptr(GPtrArray) largest = largest_rows(rows, "core_hours", SUMMARY_RUNS, all);
    struct text_table *table =
        text_table_create(">Run|Executable|>Ranks|>Time|>In MPI|>Efficiency|>Findings|");
    for (guint i = 0; i < largest->len; i++) {
        json_t *run = largest->pdata[i];
        g_autofree char *number = g_strdup_printf("%.0f", json_get_number(run, "number"));
        text_table_add(
            table, number,
            json_get_text(json_array_get(json_object_get(run, "executables"), 0), "name"),
            COUNT(run, "ranks"), SECONDS(run, "seconds"), SHARE(run, "mpi_share"),
            SHARE(json_object_get(run, "efficiency"), "parallel"),
            format_count((double)json_array_size(json_object_get(run, "findings"))).text,
            json_is_true(json_object_get(run, "complete")) ? NULL : "incomplete");
    }
    finish_block(largest->len < json_array_size(rows) ? "The largest runs" : "Runs", table,
                 largest->len, json_array_size(rows), out);
}
