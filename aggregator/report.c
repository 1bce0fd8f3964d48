#include "aggregator/report.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "aggregator/json.h"
#include "aggregator/report_file.h"
#include "common/log.h"
#include "common/unpacking.h"

/* Of what is held in memory: all but the rows that are left out. */
#define MAX_LOADED_MIB 256
/* Past this size, it may also be only so many times the file's. */
#define ANY_RATIO_MIB 4

const char *const report_long_arrays[REPORT_LONG_ARRAYS] = {"pairs", "per_rank", "rank_details"};

/* Splits the text at the lines that the writer gives to long arrays and their rows. */
struct loader {
    struct report_parts parts;
    size_t file_size; /* 0 if it is not known */
    GString *kept;
    GString *line; /* the start of one that is not whole yet */
    size_t runs;
    const char *array; /* the long array that is open, or NULL */
    size_t rows;       /* of it that were kept */
    bool skips_rows;   /* the rest of it */
    bool is_abridged;  /* the run that is being read */
};

static void open_array(struct loader *loader, const char *array)
{
    const struct report_parts *parts = &loader->parts;
    loader->array = array;
    loader->rows = 0;
    loader->skips_rows =
        array != NULL &&
        (parts->keep == NULL || (loader->is_abridged && parts->skips_abridged_runs) ||
         (parts->array != NULL && !g_str_equal(array, parts->array)));
}

static bool keeps_row(struct loader *loader, size_t run, const char *text, size_t length)
{
    const struct report_parts *parts = &loader->parts;
    if (loader->skips_rows || !parts->keep(parts->data, run, loader->array, text, length))
        return false;
    loader->skips_rows = ++loader->rows == parts->max_rows;
    return true;
}

static const char *array_opened_by(const char *line, size_t length)
{
    for (size_t i = 0; i < REPORT_LONG_ARRAYS; i++) {
        size_t name_length = strlen(report_long_arrays[i]);
        if (length == name_length + 4 && line[0] == '"' &&
            memcmp(line + 1, report_long_arrays[i], name_length) == 0 &&
            memcmp(line + 1 + name_length, "\":[", 3) == 0)
            return report_long_arrays[i];
    }
    return NULL;
}

static void take_row(struct loader *loader, const char *line, size_t length)
{
    length -= length > 0 && line[length - 1] == ',';
    if (keeps_row(loader, loader->runs - 1, line, length))
        append_bytes(append_bytes(loader->kept, ",", loader->rows > 1), line, length);
}

static void take_optional_member(struct loader *loader, const char *line, size_t length)
{
    const struct report_parts *parts = &loader->parts;
    const char *key = line + strlen(REPORT_OPTIONAL_MARK);
    size_t key_length = strcspn(key, "\"\n");
    if (parts->whole_run == REPORT_EVERY_RUN || (size_t)parts->whole_run == loader->runs + 1 ||
        (parts->key != NULL && strlen(parts->key) == key_length &&
         memcmp(key, parts->key, key_length) == 0)) {
        append_bytes(loader->kept, line, length);
        return;
    }
    g_string_append(loader->kept, loader->is_abridged ? "" : ",\"abridged\":true");
    loader->is_abridged = true;
}

/* A newline follows `line`. */
static void take_line(struct loader *loader, const char *line, size_t length)
{
    if (loader->array != NULL && *line == '{') {
        take_row(loader, line, length);
    } else if (strncmp(line, REPORT_OPTIONAL_MARK, strlen(REPORT_OPTIONAL_MARK)) == 0) {
        take_optional_member(loader, line, length);
    } else {
        const char *array = array_opened_by(line, length);
        loader->runs += array == report_long_arrays[0];
        loader->is_abridged &= *line != '{';
        open_array(loader, loader->runs > 0 ? array : NULL);
        append_bytes(loader->kept, line, length + 1);
    }
}

static int load_text(void *data, const char *text, size_t size, struct error *error)
{
    struct loader *loader = data;
    GString *line = loader->line;
    if (loader->kept->len + line->len == 0 && size > 0 && *text != '{')
        return error_set(error, "it is no mpiprof report");
    size_t held = loader->kept->len + line->len + size;
    if (loader->file_size != 0 &&
        unpacking_check(loader->file_size, held, ANY_RATIO_MIB << 20, error) != 0)
        return -1;
    if (held >= (size_t)MAX_LOADED_MIB << 20)
        return error_set(error, "this much of it is over the limit of %d MiB", MAX_LOADED_MIB);
    const char *end = text + size;
    for (const char *newline; (newline = memchr(text, '\n', (size_t)(end - text))) != NULL;
         text = newline + 1) {
        size_t length = (size_t)(newline - text);
        if (line->len == 0) {
            take_line(loader, text, length);
            continue;
        }
        append_bytes(line, text, length + 1);
        take_line(loader, line->str, line->len - 1);
        g_string_truncate(line, 0);
    }
    append_bytes(line, text, (size_t)(end - text));
    return 0;
}

/* For a document that another program, such as jq, has laid out anew. */
static void filter_parsed_rows(struct loader *loader, json_t *run, size_t index)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < REPORT_LONG_ARRAYS; i++) {
        json_t *rows = json_object_get(run, report_long_arrays[i]), *kept = json_array();
        open_array(loader, report_long_arrays[i]);
        for (size_t row = 0; !loader->skips_rows && row < json_array_size(rows); row++) {
            json_append_value(g_string_truncate(text, 0), json_array_get(rows, row));
            if (keeps_row(loader, index, text->str, text->len))
                json_array_append(kept, json_array_get(rows, row));
        }
        json_object_set_new(run, report_long_arrays[i], kept);
    }
}

static bool is_list_of_runs(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        if (!json_is_object(json_array_get(runs, i)))
            return false;
    }
    return json_is_array(runs);
}

static json_t *parse(struct loader *loader, struct error *error)
{
    append_bytes(loader->kept, loader->line->str, loader->line->len);
    json_error_t fault;
    g_autoptr(json_t) report = json_loadb(loader->kept->str, loader->kept->len, 0, &fault);
    json_int_t schema = json_integer_value(json_object_get(report, "schema"));
    json_t *runs = json_object_get(report, "runs");
    /* Jansson gives a reason for every failure but that of malloc(). */
    if (report == NULL && fault.text[0] == '\0') {
        error_set(error, "there is not enough memory for it");
    } else if (report == NULL) {
        errno = EBADMSG;
        error_set(error, "it is cut short or no JSON (%s)", fault.text);
    } else if (schema > REPORT_SCHEMA) {
        error_set(error, "it is from a newer mpiprof (schema %lld; this one reads %d)",
                  (long long)schema, REPORT_SCHEMA);
    } else if (schema < 1 || !is_list_of_runs(runs) ||
               !json_is_object(json_object_get(report, "job"))) {
        error_set(error, "it is no mpiprof report");
    } else {
        for (size_t i = 0; loader->runs == 0 && i < json_array_size(runs); i++)
            filter_parsed_rows(loader, json_array_get(runs, i), i);
        return g_steal_pointer(&report);
    }
    return NULL;
}

/* Call it while errno is the failure's. */
static int fail_to_read(const char *path, const struct error *cause, struct error *error)
{
    const bool is_damaged = errno == EBADMSG;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    const bool can_be_remade =
        is_damaged && g_str_equal(name, REPORT_FILE_NAME) && path_exists(folder, RESULTS_NODES);
    return error_set(error, "cannot read the report %s: %s%s", path, cause->text,
                     can_be_remade ? ". Delete it, and it is made again from the bundles" : "");
}

json_t *report_load_parts(const char *path, struct report_parts parts, struct error *error)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    struct loader loader = {.parts = parts, .kept = kept, .line = line};
    struct stat status;
    loader.file_size = stat(path, &status) == 0 ? (size_t)status.st_size : 0;
    const struct report_sink sink = {&loader, load_text, &loader.skips_rows};
    struct error cause;
    json_t *report = report_file_read(path, sink, &cause) == 0 ? parse(&loader, &cause) : NULL;
    if (report == NULL)
        fail_to_read(path, &cause, error);
    return report;
}

int keep_every_row(G_GNUC_UNUSED void *data, G_GNUC_UNUSED size_t run,
                   G_GNUC_UNUSED const char *array, G_GNUC_UNUSED const char *text,
                   G_GNUC_UNUSED size_t length)
{
    return true;
}

json_t *report_load(const char *path, size_t max_rows, struct error *error)
{
    const struct report_parts parts = {.keep = max_rows > 0 ? keep_every_row : NULL,
                                       .max_rows = max_rows,
                                       .skips_abridged_runs = true};
    return report_load_parts(path, parts, error);
}

/* The first line fills a frame, whose checksum has been verified by the time that its end comes. */
static int take_first_line(void *data, const char *text, size_t size,
                           G_GNUC_UNUSED struct error *error)
{
    GString *line = data;
    const char *newline = memchr(text, '\n', size);
    append_bytes(line, text, newline != NULL ? (size_t)(newline - text) + 1 : size);
    return newline != NULL || line->len > ANY_RATIO_MIB << 20 ? -1 : 0;
}

json_t *report_head(const char *path)
{
    g_autoptr(GString) line = g_string_new(NULL);
    report_file_read(path, (struct report_sink){.data = line, .take = take_first_line}, NULL);
    if (!g_str_has_suffix(line->str, "\n"))
        return NULL;
    /* Without runs, the document ends on that line. */
    if (g_str_has_suffix(line->str, "[\n"))
        g_string_append(line, "]}");
    return json_loadb(line->str, line->len, 0, NULL);
}

bool report_is_partial(const json_t *report)
{
    const json_t *job = json_object_get(report, "job"), *runs = json_object_get(report, "runs");
    bool is_partial = json_array_size(json_object_get(job, "problems")) > 0 ||
                      json_array_size(json_object_get(job, "missing_nodes")) > 0;
    for (size_t i = 0; i < json_array_size(runs); i++)
        is_partial |= json_get_number(json_object_get(json_array_get(runs, i), "missing_ranks"),
                                      "rank_count") > 0;
    return is_partial;
}

void report_warn_if_partial(const json_t *report, const char *path)
{
    if (report_is_partial(report))
        log_warning("%s is partial: `mpiprof report` says what is missing", path);
}

void report_warn_of_gaps(const json_t *report, const char *topic)
{
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    const json_t *runs = json_object_get(report, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i), *gaps = json_object_get(run, "not_measured");
        for (size_t j = 0; j < json_array_size(gaps); j++) {
            const char *what = json_get_text(json_array_get(gaps, j), "what");
            const char *because = json_get_text(json_array_get(gaps, j), "because");
            if (what != NULL && because != NULL && strstr(what, topic) != NULL &&
                g_hash_table_add(said, (void *)what))
                log_warning("not measured, first in run %.0f: %s, because %s",
                            json_get_number(run, "number"), what, because);
        }
    }
}

bool run_is_abridged(const json_t *run)
{
    return json_is_true(json_object_get(run, "abridged"));
}

static json_t *largest_run(json_t *report, bool with_findings)
{
    json_t *runs = json_object_get(report, "runs"), *largest = NULL;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        if (with_findings &&
            (json_array_size(json_object_get(run, "findings")) == 0 || run_is_abridged(run)))
            continue;
        if (largest == NULL ||
            json_get_number(run, "core_hours") > json_get_number(largest, "core_hours"))
            largest = run;
    }
    return largest;
}

json_t *report_main_run(json_t *report)
{
    return largest_run(report, false);
}

json_t *report_troubled_run(json_t *report)
{
    return largest_run(report, true);
}

static int write_text(void *out, const char *text, size_t size, struct error *error)
{
    return fwrite(text, 1, size, out) == size ? 0 : error_set(error, "%m");
}

static int ignore_text(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *text,
                       G_GNUC_UNUSED size_t size, G_GNUC_UNUSED struct error *error)
{
    return 0;
}

int report_check(const char *path, struct error *error)
{
    struct error cause;
    if (report_file_read(path, (struct report_sink){.take = ignore_text}, &cause) < 0)
        return fail_to_read(path, &cause, error);
    return 0;
}

int report_copy(const char *path, FILE *out, struct error *error)
{
    g_autoptr(json_t) outline = report_load(path, 0, error);
    if (outline == NULL || report_check(path, error) < 0)
        return -1;
    struct error cause;
    if (report_file_read(path, (struct report_sink){.data = out, .take = write_text}, &cause) < 0)
        return error_set(error, "cannot copy the report %s: %s", path, cause.text);
    return 0;
}
