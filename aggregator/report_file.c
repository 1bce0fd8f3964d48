#include "aggregator/report_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define TEMPORARY_MARK ".unfinished-"
/* On reports it is quicker than the default, and the file is smaller. */
#define COMPRESSION_LEVEL 1

/* A skippable frame. All fields are little-endian. */
struct rows_mark {
    uint32_t magic, length;
    uint32_t frame_size, frame_size_inverted; /* a skippable frame has no checksum */
};

static struct rows_mark mark_for(uint32_t frame_size)
{
    return (struct rows_mark){GUINT32_TO_LE(ZSTD_MAGIC_SKIPPABLE_START), GUINT32_TO_LE(8),
                              GUINT32_TO_LE(frame_size), GUINT32_TO_LE(~frame_size)};
}

struct report_file {
    char *path, *temporary_path;
    FILE *stream;
    int failure; /* the first errno */
    ZSTD_CCtx *compressor;
    GByteArray *frame;
};

static void note_failure(struct report_file *file, bool failed)
{
    if (failed && file->failure == 0)
        file->failure = errno != 0 ? errno : EIO;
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

struct report_file *report_file_create(const char *path, struct error *error)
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
    struct report_file *file = g_new(struct report_file, 1);
    *file = (struct report_file){.path = g_strdup(path),
                                 .temporary_path = g_steal_pointer(&temporary_path),
                                 .stream = fdopen(fd, "w"),
                                 .compressor = ZSTD_createCCtx(),
                                 .frame = g_byte_array_new()};
    ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_checksumFlag, 1);
    return file;
}

void report_file_add_frame(void *data, const GString *text, bool only_rows)
{
    struct report_file *file = data;
    if (file->failure != 0)
        return;
    GByteArray *frame = g_byte_array_set_size(file->frame, (guint)ZSTD_compressBound(text->len));
    size_t packed = ZSTD_compress2(file->compressor, frame->data, frame->len, text->str, text->len);
    const struct rows_mark mark = mark_for((uint32_t)packed);
    note_failure(file, ZSTD_isError(packed) ||
                           (only_rows && fwrite(&mark, sizeof mark, 1, file->stream) != 1) ||
                           fwrite(frame->data, packed, 1, file->stream) != 1);
}

int report_file_finish(struct report_file *file, struct error *error)
{
    note_failure(file, fflush(file->stream) != 0 || fsync(fileno(file->stream)) != 0);
    note_failure(file, fclose(file->stream) != 0);
    if (file->failure == 0)
        note_failure(file, rename(file->temporary_path, file->path) != 0);
    int status = 0;
    if (file->failure != 0) {
        unlink(file->temporary_path);
        status = error_set(error, "cannot write %s: %s", file->path, g_strerror(file->failure));
    }
    ZSTD_freeCCtx(file->compressor);
    g_byte_array_unref(file->frame);
    g_free(file->temporary_path);
    g_free(file->path);
    g_free(file);
    return status;
}

struct reading {
    FILE *stream;
    struct report_sink sink;
    ZSTD_DCtx *decompressor;
    char *text;
    size_t wanted; /* by the decompressor, which never asks beyond a frame; 0 between frames */
};

/* Returns whether `start`, the first bytes of a frame, was a mark, and its rows were skipped. */
static bool skip_rows(const struct reading *reading, const void *start, size_t size)
{
    struct rows_mark found;
    if (size != sizeof found || reading->sink.skips_rows == NULL || !*reading->sink.skips_rows)
        return false;
    memcpy(&found, start, size);
    const uint32_t frame_size = GUINT32_FROM_LE(found.frame_size);
    const struct rows_mark expected = mark_for(frame_size);
    return memcmp(&found, &expected, size) == 0 &&
           fseeko(reading->stream, frame_size, SEEK_CUR) == 0;
}

static int decompress(struct reading *reading, const char *bytes, size_t size, struct error *error)
{
    for (ZSTD_inBuffer input = {bytes, size, 0}; input.pos < input.size;) {
        ZSTD_outBuffer output = {reading->text, ZSTD_DStreamOutSize(), 0};
        reading->wanted = ZSTD_decompressStream(reading->decompressor, &output, &input);
        if (ZSTD_isError(reading->wanted)) {
            errno = EBADMSG;
            return error_set(error, "it is damaged (%s)", ZSTD_getErrorName(reading->wanted));
        }
        if (reading->sink.take(reading->sink.data, reading->text, output.pos, error) < 0)
            return -1;
    }
    return 0;
}

static int read_frames(FILE *stream, struct report_sink sink, struct error *error)
{
    g_autofree char *bytes = g_malloc(ZSTD_DStreamInSize());
    g_autofree char *text = g_malloc(ZSTD_DStreamOutSize());
    struct reading reading = {stream, sink, ZSTD_createDCtx(), text, 0};
    int status = 0;
    for (size_t size = 1; status == 0 && size > 0;) {
        size_t wanted = reading.wanted > 0 ? reading.wanted : sizeof(struct rows_mark);
        size = fread(bytes, 1, MIN(wanted, ZSTD_DStreamInSize()), stream);
        if (reading.wanted > 0 || !skip_rows(&reading, bytes, size))
            status = decompress(&reading, bytes, size, error);
    }
    ZSTD_freeDCtx(reading.decompressor);
    if (status != 0 || reading.wanted == 0)
        return status;
    errno = EBADMSG;
    return error_set(error, "it is cut short");
}

static int read_plain_text(FILE *stream, struct report_sink sink, struct error *error)
{
    char text[BUFSIZ];
    for (size_t size; (size = fread(text, 1, sizeof text, stream)) > 0;) {
        if (sink.take(sink.data, text, size, error) < 0)
            return -1;
    }
    return 0;
}

int report_file_read(const char *path, struct report_sink sink, struct error *error)
{
    FILE *stream = fopen(path, "re");
    if (stream == NULL)
        return error_set(error, "%m");
    errno = 0;
    bool is_compressed = ungetc(getc(stream), stream) == (ZSTD_MAGICNUMBER & 0xff);
    int status = (is_compressed ? read_frames : read_plain_text)(stream, sink, error);
    if (ferror(stream))
        status = error_set(error, "%m");
    fclose(stream);
    return status;
}
