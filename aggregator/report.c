#include "aggregator/report.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <zstd.h>

#include "aggregator/json.h"

/* Of what is held in memory: all but the rows that are left out. */
#define MAX_LOADED_MIB 256

static const char *const long_arrays[] = {"pairs", "per_rank", "rank_details"};

typedef int (*text_sink)(void *data, const char *text, size_t size, struct error *error);

static int decompress(FILE *file, ZSTD_inBuffer *input, text_sink sink, void *data,
                      struct error *error)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    g_autofree char *text = g_malloc(ZSTD_DStreamOutSize());
    int status = 0;
    size_t pending = 0;
    while (status == 0 && input->size > 0) {
        ZSTD_outBuffer output = {text, ZSTD_DStreamOutSize(), 0};
        pending = ZSTD_decompressStream(context, &output, input);
        if (ZSTD_isError(pending))
            status = error_set(error, "it is damaged (%s)", ZSTD_getErrorName(pending));
        else
            status = sink(data, text, output.pos, error);
        if (input->pos == input->size) {
            input->size = fread((void *)input->src, 1, ZSTD_DStreamInSize(), file);
            input->pos = 0;
        }
    }
    ZSTD_freeDCtx(context);
    return status == 0 && pending != 0 ? error_set(error, "it is cut short") : status;
}

static int read_text(const char *path, text_sink sink, void *data, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_set(error, "%m");
    g_autofree char *chunk = g_malloc(ZSTD_DStreamInSize());
    ZSTD_inBuffer input = {chunk, fread(chunk, 1, ZSTD_DStreamInSize(), file), 0};
    int status = 0;
    if (input.size > 0 && *chunk == (char)(ZSTD_MAGICNUMBER & 0xff))
        status = decompress(file, &input, sink, data, error);
    for (; status == 0 && input.size > 0; input.size = fread(chunk, 1, ZSTD_DStreamInSize(), file))
        status = sink(data, chunk, input.size, error);
    if (ferror(file))
        status = error_set(error, "%m");
    fclose(file);
    return status;
}

/* Splits the text at the lines that the writer gives to long arrays and their rows. */
struct loader {
    struct report_parts parts;
    GString *kept;
    size_t line_start; /* in `kept`, which ends in the line that is being read */
    size_t runs;
    const char *array; /* the long array that is open, or NULL */
    bool has_row;
    bool is_abridged; /* the run that is being read */
};

static bool keeps_row(const struct loader *loader, size_t run, const char *array, const char *text,
                      size_t length)
{
    if (loader->is_abridged && loader->parts.skips_abridged_runs)
        return false;
    return loader->parts.keep != NULL &&
           loader->parts.keep(loader->parts.data, run, array, text, length);
}

static const char *array_opened_by(const char *line, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(long_arrays); i++) {
        size_t name_length = strlen(long_arrays[i]);
        if (length == name_length + 4 && line[0] == '"' &&
            memcmp(line + 1, long_arrays[i], name_length) == 0 &&
            memcmp(line + 1 + name_length, "\":[", 3) == 0)
            return long_arrays[i];
    }
    return NULL;
}

static void take_row(struct loader *loader, const char *line, size_t length)
{
    length -= length > 0 && line[length - 1] == ',';
    if (!keeps_row(loader, loader->runs - 1, loader->array, line, length)) {
        g_string_truncate(loader->kept, loader->line_start);
        return;
    }
    g_string_truncate(loader->kept, loader->line_start + length);
    if (loader->has_row)
        g_string_insert_c(loader->kept, (gssize)loader->line_start, ',');
    loader->has_row = true;
}

/* `key` is followed by its closing quote and the value. */
static void take_optional_member(struct loader *loader, const char *key)
{
    const struct report_parts *parts = &loader->parts;
    if (parts->whole_run == REPORT_EVERY_RUN || (size_t)parts->whole_run == loader->runs + 1 ||
        (parts->key != NULL && g_str_has_prefix(key, parts->key) && key[strlen(parts->key)] == '"'))
        return;
    g_string_truncate(loader->kept, loader->line_start);
    g_string_append(loader->kept, loader->is_abridged ? "" : ",\"abridged\":true");
    loader->is_abridged = true;
}

static void end_line(struct loader *loader)
{
    const char *line = loader->kept->str + loader->line_start;
    size_t length = loader->kept->len - loader->line_start - 1;
    if (loader->array != NULL && *line == '{') {
        take_row(loader, line, length);
    } else if (g_str_has_prefix(line, REPORT_OPTIONAL_MARK)) {
        take_optional_member(loader, line + strlen(REPORT_OPTIONAL_MARK));
    } else {
        loader->array = array_opened_by(line, length);
        loader->runs += loader->array == long_arrays[0];
        loader->has_row = false;
        loader->is_abridged &= *line != '{';
        if (loader->runs == 0)
            loader->array = NULL;
    }
    loader->line_start = loader->kept->len;
}

static int load_text(void *data, const char *text, size_t size, struct error *error)
{
    struct loader *loader = data;
    if (loader->kept->len == 0 && size > 0 && *text != '{')
        return error_set(error, "it is no mpiprof report");
    for (const char *end = text + size; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        const char *next = newline != NULL ? newline + 1 : end;
        if (loader->kept->len + (size_t)(next - text) >= (size_t)MAX_LOADED_MIB << 20)
            return error_set(error, "this much of it is over the limit of %d MiB", MAX_LOADED_MIB);
        g_string_append_len(loader->kept, text, next - text);
        if (newline != NULL)
            end_line(loader);
        text = next;
    }
    return 0;
}

/* For a document that another program, such as jq, has laid out anew. */
static void filter_parsed_rows(const struct loader *loader, json_t *run, size_t index)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(long_arrays); i++) {
        json_t *rows = json_object_get(run, long_arrays[i]), *kept = json_array();
        for (size_t row = 0; row < json_array_size(rows); row++) {
            json_append_value(g_string_truncate(text, 0), json_array_get(rows, row));
            if (keeps_row(loader, index, long_arrays[i], text->str, text->len))
                json_array_append(kept, json_array_get(rows, row));
        }
        json_object_set_new(run, long_arrays[i], kept);
    }
}

static json_t *parse(const struct loader *loader, struct error *error)
{
    json_error_t fault;
    g_autoptr(json_t) report = json_loadb(loader->kept->str, loader->kept->len, 0, &fault);
    json_int_t schema = json_integer_value(json_object_get(report, "schema"));
    json_t *runs = json_object_get(report, "runs");
    if (report == NULL) {
        error_set(error, "it is cut short or no JSON (%s)", fault.text);
    } else if (schema > REPORT_SCHEMA) {
        error_set(error, "it is from a newer mpiprof (schema %lld; this one reads %d)",
                  (long long)schema, REPORT_SCHEMA);
    } else if (schema < 1 || !json_is_array(runs) ||
               !json_is_object(json_object_get(report, "job"))) {
        error_set(error, "it is no mpiprof report");
    } else {
        for (size_t i = 0; loader->runs == 0 && i < json_array_size(runs); i++)
            filter_parsed_rows(loader, json_array_get(runs, i), i);
        return g_steal_pointer(&report);
    }
    return NULL;
}

json_t *report_load_parts(const char *path, struct report_parts parts, struct error *error)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    struct loader loader = {.parts = parts, .kept = kept};
    struct error cause;
    json_t *report =
        read_text(path, load_text, &loader, &cause) == 0 ? parse(&loader, &cause) : NULL;
    if (report == NULL)
        error_set(error, "cannot read the report %s: %s", path, cause.text);
    return report;
}

static int keep_first_rows(void *data, size_t run, const char *array,
                           G_GNUC_UNUSED const char *text, G_GNUC_UNUSED size_t length)
{
    struct row_budget *budget = data;
    if (run != budget->run || array != budget->array)
        *budget = (struct row_budget){budget->max_rows, 0, run, array};
    return budget->rows++ < budget->max_rows;
}

struct report_parts report_first_rows(struct row_budget *budget)
{
    return (struct report_parts){
        .keep = keep_first_rows, .data = budget, .skips_abridged_runs = true};
}

json_t *report_load(const char *path, size_t max_rows, struct error *error)
{
    struct row_budget budget = {.max_rows = max_rows};
    return report_load_parts(path, report_first_rows(&budget), error);
}

bool run_is_abridged(const json_t *run)
{
    return json_is_true(json_object_get(run, "abridged"));
}

static int write_text(void *out, const char *text, size_t size, struct error *error)
{
    return fwrite(text, 1, size, out) == size ? 0 : error_set(error, "%m");
}

int report_copy(const char *path, FILE *out, struct error *error)
{
    json_t *whole = report_load(path, 0, error);
    if (whole == NULL)
        return -1;
    json_decref(whole);
    struct error cause;
    if (read_text(path, write_text, out, &cause) < 0)
        return error_set(error, "cannot copy the report %s: %s", path, cause.text);
    return 0;
}
