#include "config.h"

#include "aggregator/report_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "aggregator/json.h"
#include "aggregator/report.h"

#define TEMPORARY_MARK ".unfinished-"
#define SMALL_MEMBER_BYTES 1024
#define FLUSH_BYTES (128 << 10)

struct report_writer {
    char *path, *temporary_path;
    FILE *file;
    int failure; /* the first errno */
    ZSTD_CCtx *compressor;
    char *compressed;
    GString *text;
    bool in_run, in_array, has_row;
};

static void note_failure(struct report_writer *writer, bool failed)
{
    if (failed && writer->failure == 0)
        writer->failure = errno != 0 ? errno : EIO;
}

static void flush_text(struct report_writer *writer, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer input = {writer->text->str, writer->text->len, 0};
    for (bool done = false; !done && writer->failure == 0;) {
        ZSTD_outBuffer output = {writer->compressed, ZSTD_CStreamOutSize(), 0};
        size_t pending = ZSTD_compressStream2(writer->compressor, &output, &input, directive);
        note_failure(writer, ZSTD_isError(pending) ||
                                 fwrite(output.dst, 1, output.pos, writer->file) != output.pos);
        done = directive == ZSTD_e_end ? pending == 0 : input.pos == input.size;
    }
    g_string_truncate(writer->text, 0);
}

/* Of writers that were killed. One that still runs then fails, and harms nothing. */
static void remove_temporary_files(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *prefix = g_strconcat(name, TEMPORARY_MARK, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *entry; entries != NULL && (entry = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *temporary = g_build_filename(folder, entry, NULL);
        if (g_str_has_prefix(entry, prefix))
            unlink(temporary);
    }
}

struct report_writer *report_writer_create(const char *path, const json_t *job, struct error *error)
{
    remove_temporary_files(path);
    g_autofree char *temporary_path = g_strconcat(path, TEMPORARY_MARK "XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary_path, O_WRONLY | O_CLOEXEC, 0644);
    if (fd < 0) {
        error_set(error, "cannot write %s: %m", path);
        return NULL;
    }
    /* The user's folder in the store alone decides who reads: see common/results.h. */
    fchmod(fd, 0644);
    struct report_writer *writer = g_new(struct report_writer, 1);
    *writer = (struct report_writer){.path = g_strdup(path),
                                     .temporary_path = g_steal_pointer(&temporary_path),
                                     .file = fdopen(fd, "w"),
                                     .compressor = ZSTD_createCCtx(),
                                     .compressed = g_malloc(ZSTD_CStreamOutSize()),
                                     .text = g_string_new(NULL)};
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    g_string_printf(writer->text, "{\"schema\":%d,\"generator\":\"%s\",\"job\":", REPORT_SCHEMA,
                    PACKAGE_STRING);
    json_append_value(writer->text, job);
    g_string_append(writer->text, ",\"runs\":[");
    return writer;
}

static void end_array(struct report_writer *writer)
{
    g_string_append(writer->text, writer->in_array ? "\n]" : "");
    writer->in_array = writer->has_row = false;
}

static bool is_optional(const char *key, const GString *value)
{
    static const char *const essential[] = {
        "calls",         "executables",   "findings",         "not_measured",
        "sampled_ranks", "missing_ranks", "unfinished_ranks", NULL};
    return value->len > SMALL_MEMBER_BYTES && !g_strv_contains(essential, key);
}

void report_writer_run(struct report_writer *writer, json_t *run, bool is_minor)
{
    end_array(writer);
    g_string_append(writer->text, writer->in_run ? "},\n" : "\n");
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) optional = g_string_new("\n");
    const char *key, *separator = "{";
    json_t *member;
    json_object_foreach(run, key, member)
    {
        json_append_value(g_string_truncate(value, 0), member);
        if (is_minor && is_optional(key, value)) {
            g_string_append_printf(optional, REPORT_OPTIONAL_MARK "%s\":%s\n", key, value->str);
        } else {
            g_string_append_printf(writer->text, "%s\"%s\":", separator, key);
            append_bytes(writer->text, value->str, value->len);
            separator = ",";
        }
    }
    append_bytes(writer->text, optional->str, optional->len);
    writer->in_run = true;
}

void report_writer_array(struct report_writer *writer, const char *name)
{
    end_array(writer);
    g_string_append_printf(writer->text, ",\n\"%s\":[", name);
    writer->in_array = true;
}

GString *report_writer_row(struct report_writer *writer)
{
    if (writer->text->len >= FLUSH_BYTES)
        flush_text(writer, ZSTD_e_continue);
    g_string_append(writer->text, writer->has_row ? ",\n" : "\n");
    writer->has_row = true;
    return writer->text;
}

int report_writer_finish(struct report_writer *writer, struct error *error)
{
    end_array(writer);
    g_string_append(writer->text, writer->in_run ? "}\n]}\n" : "]}\n");
    flush_text(writer, ZSTD_e_end);
    note_failure(writer, fflush(writer->file) != 0 || fsync(fileno(writer->file)) != 0);
    note_failure(writer, fclose(writer->file) != 0);
    if (writer->failure == 0)
        note_failure(writer, rename(writer->temporary_path, writer->path) != 0);
    int status = 0;
    if (writer->failure != 0) {
        unlink(writer->temporary_path);
        status = error_set(error, "cannot write %s: %s", writer->path, g_strerror(writer->failure));
    }
    ZSTD_freeCCtx(writer->compressor);
    g_string_free(writer->text, TRUE);
    g_free(writer->compressed);
    g_free(writer->temporary_path);
    g_free(writer->path);
    g_free(writer);
    return status;
}
