#include "aggregator/site/summary.h"

#include <math.h>
#include <zlib.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/report.h"

#define LINE_VERSION "1"
#define CHECKSUM_LENGTH 8
#define PART_TAG 'P'
#define CALL_TAG 'C'
#define MAX_TEXT_CHARACTERS 200

/* Numbers are stored as whole multiples of a small unit, which read many times faster. */
#define WHOLE 1.0
#define MILLIONTHS 1e6
#define CORE_MICROSECONDS 3.6e9

static void put_text(GString *out, const char *text)
{
    g_string_append_c(out, '\t');
    size_t start = out->len;
    text_append(out, text);
    if (g_utf8_strlen(out->str + start, -1) > MAX_TEXT_CHARACTERS)
        g_string_truncate(out, g_utf8_offset_to_pointer(out->str + start, MAX_TEXT_CHARACTERS) -
                                   out->str);
}

static void put_number(GString *out, double value, double scale)
{
    g_string_append_c(out, '\t');
    if (value >= 0 && isfinite(value))
        g_string_append_printf(out, "%.0f", fabs(value) * scale);
}

static void put_cost(GString *out, struct cost cost)
{
    put_number(out, cost.used, CORE_MICROSECONDS);
    put_number(out, cost.judged, CORE_MICROSECONDS);
    put_number(out, cost.lost, CORE_MICROSECONDS);
}

static void put_application(GString *out, const json_t *run)
{
    g_autoptr(GString) names = g_string_new(NULL);
    size_t index;
    json_t *executable;
    json_array_foreach(json_object_get(run, "executables"), index, executable)
    {
        const char *name = json_get_text(executable, "name");
        g_string_append_printf(names, "%s%s", index > 0 ? "+" : "", name != NULL ? name : "");
    }
    put_text(out, names->str);
}

/* Libraries append a package name and a date to their version, after a comma. */
static void put_library(GString *out, const json_t *run)
{
    const char *text = json_get_text(json_object_get(run, "mpi"), "library");
    g_autofree char *name =
        g_strndup(text != NULL ? text : "", text != NULL ? strcspn(text, ",") : 0);
    put_text(out, g_strstrip(g_strdelimit(name, "\t", ' ')));
}

/* Gives the value under `key`, and takes `key` over. A new value is zeroed. */
static void *sum_for(GHashTable *sums, char *key, size_t size)
{
    void *sum = g_hash_table_lookup(sums, key);
    if (sum != NULL)
        g_free(key);
    else
        g_hash_table_insert(sums, key, sum = g_malloc0(size));
    return sum;
}

static void put_parts(GString *out, const json_t *runs)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        GString *key = g_string_new(NULL);
        put_application(key, json_array_get(runs, i));
        put_library(key, json_array_get(runs, i));
        cost_add(sum_for(sums, g_string_free(key, FALSE), sizeof(struct cost)),
                 cost_of_run(json_array_get(runs, i)));
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums);
    for (void *key, *sum; g_hash_table_iter_next(&iterator, &key, &sum);) {
        g_string_append_printf(out, "\t%c%s", PART_TAG, (char *)key);
        put_cost(out, *(struct cost *)sum);
    }
}

struct call_sum {
    double count, seconds;
    bool timed;
};

static void add_calls(GHashTable *sums, const json_t *calls)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const char *name = json_get_text(call, "name");
        double seconds = json_get_number(call, "seconds");
        if (name == NULL)
            continue;
        struct call_sum *sum = sum_for(sums, g_strdup(name), sizeof *sum);
        sum->count += json_get_number(call, "count");
        sum->seconds += isnan(seconds) ? 0 : seconds;
        sum->timed |= !isnan(seconds);
    }
}

static void put_calls(GString *out, const json_t *runs)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_calls(sums, json_object_get(json_array_get(runs, i), "calls"));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums);
    for (void *name, *value; g_hash_table_iter_next(&iterator, &name, &value);) {
        const struct call_sum *sum = value;
        g_string_append_printf(out, "\t%c", CALL_TAG);
        put_text(out, name);
        put_number(out, sum->count, WHOLE);
        put_number(out, sum->timed ? sum->seconds : NAN, MILLIONTHS);
    }
}

static guint32 checksum_of(const char *line, size_t length)
{
    return (guint32)crc32(0, (const Bytef *)line, (uInt)length);
}

void summary_write(GString *out, const char *folder, const struct job_record *record,
                   json_t *report)
{
    const json_t *job = json_object_get(report, "job"), *runs = json_object_get(report, "runs");
    const json_t *main_run = report != NULL ? report_main_run(report) : NULL;
    const size_t start = out->len;
    g_string_append(out, LINE_VERSION);
    put_text(out, folder);
    put_text(out, record->name);
    put_text(out, record->account);
    put_text(out, record->partition);
    put_text(out, record->state[0] != '\0' ? record->state : "RUNNING");
    put_application(out, main_run);
    put_text(out, json_get_text(json_array_get(json_object_get(main_run, "findings"), 0), "kind"));
    put_number(out, record->started > 0 ? (double)record->started : json_get_number(job, "started"),
               WHOLE);
    put_number(out, json_get_number(job, "seconds"), MILLIONTHS);
    put_number(out, json_get_number(main_run, "ranks"), WHOLE);
    put_number(out, json_get_number(main_run, "mpi_share"), MILLIONTHS);
    put_number(out, record->array_id != 0 ? (double)record->array_task : NAN, WHOLE);
    put_number(out, report_is_partial(report), WHOLE);
    struct cost cost = {0};
    for (size_t i = 0; i < json_array_size(runs); i++)
        cost_add(&cost, cost_of_run(json_array_get(runs, i)));
    put_cost(out, cost);
    put_parts(out, runs);
    put_calls(out, runs);
    g_string_append_c(out, '\t');
    g_string_append_printf(out, "%08x\n", checksum_of(out->str + start, out->len - start));
}

/* A cursor is NULL once it has met the end or damage, and then gives "" and NAN. */

static const char *take_text(char **cursor)
{
    char *text = *cursor, *tab = text != NULL ? strchr(text, '\t') : NULL;
    *cursor = tab != NULL ? tab + 1 : NULL;
    if (tab == NULL)
        return "";
    *tab = '\0';
    return text;
}

static double take_number(char **cursor, double scale)
{
    char *start = *cursor, *next = start;
    if (start == NULL)
        return NAN;
    double value = 0;
    for (; *next >= '0' && *next <= '9'; next++)
        value = value * 10 + (*next - '0');
    *cursor = *next == '\t' && next - start <= 30 ? next + 1 : NULL;
    return next > start ? value / scale : NAN;
}

static struct cost take_cost(char **cursor)
{
    struct cost cost;
    cost.used = take_number(cursor, CORE_MICROSECONDS);
    cost.judged = take_number(cursor, CORE_MICROSECONDS);
    cost.lost = take_number(cursor, CORE_MICROSECONDS);
    if (!(cost.lost <= cost.judged && cost.judged <= cost.used))
        *cursor = NULL;
    return cost;
}

bool summary_parse(char *line, struct job_summary *summary)
{
    if (!g_str_equal(take_text(&line), LINE_VERSION))
        return false;
    summary->folder = take_text(&line);
    summary->name = take_text(&line);
    summary->account = take_text(&line);
    summary->partition = take_text(&line);
    summary->state = take_text(&line);
    summary->application = take_text(&line);
    summary->finding = take_text(&line);
    summary->started = take_number(&line, WHOLE);
    summary->seconds = take_number(&line, MILLIONTHS);
    summary->ranks = take_number(&line, WHOLE);
    summary->mpi_share = take_number(&line, MILLIONTHS);
    summary->array_task = take_number(&line, WHOLE);
    summary->is_partial = take_number(&line, WHOLE) > 0;
    summary->cost = take_cost(&line);
    summary->details = line;
    return line != NULL;
}

static bool take_tag(char **cursor, char tag)
{
    if (*cursor == NULL || (*cursor)[0] != tag || (*cursor)[1] != '\t')
        return false;
    *cursor += 2;
    return true;
}

bool summary_next_part(struct job_summary *summary, struct summary_part *part)
{
    if (!take_tag(&summary->details, PART_TAG))
        return false;
    part->application = take_text(&summary->details);
    part->library = take_text(&summary->details);
    part->cost = take_cost(&summary->details);
    return summary->details != NULL;
}

bool summary_next_call(struct job_summary *summary, struct summary_call *call)
{
    if (!take_tag(&summary->details, CALL_TAG))
        return false;
    call->name = take_text(&summary->details);
    call->count = take_number(&summary->details, WHOLE);
    call->seconds = take_number(&summary->details, MILLIONTHS);
    return summary->details != NULL;
}

bool summary_check(const char *line, size_t length)
{
    if (length <= CHECKSUM_LENGTH || !g_str_has_prefix(line, LINE_VERSION "\t"))
        return false;
    char expected[CHECKSUM_LENGTH + 1];
    g_snprintf(expected, sizeof expected, "%08x", checksum_of(line, length - CHECKSUM_LENGTH));
    return memcmp(line + length - CHECKSUM_LENGTH, expected, CHECKSUM_LENGTH) == 0;
}

GPtrArray *summary_parse_all(char *lines)
{
    GPtrArray *summaries = g_ptr_array_new_with_free_func(g_free);
    for (char *line; (line = strsep(&lines, "\n")) != NULL;) {
        struct job_summary *summary = g_new(struct job_summary, 1);
        if (summary_parse(line, summary))
            g_ptr_array_add(summaries, summary);
        else
            g_free(summary);
    }
    return summaries;
}

json_t *summary_as_json(const struct job_summary *summary)
{
    const struct {
        const char *key, *text;
    } texts[] = {
        {"job", summary->folder},          {"name", summary->name},
        {"state", summary->state},         {"account", summary->account},
        {"partition", summary->partition}, {"application", summary->application},
        {"finding", summary->finding},
    };
    json_t *row = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        json_object_set_new(row, texts[i].key,
                            json_text(texts[i].text[0] != '\0' ? texts[i].text : NULL));
    json_object_set_new(row, "array_task", json_count(summary->array_task));
    json_object_set_new(row, "started", json_count(summary->started));
    json_object_set_new(row, "seconds", json_figure(summary->seconds));
    json_object_set_new(row, "ranks", json_count(summary->ranks));
    json_object_set_new(row, "mpi_share", json_figure(summary->mpi_share));
    json_object_set_new(row, "partial", json_boolean(summary->is_partial));
    cost_set_json(row, summary->cost);
    return row;
}
