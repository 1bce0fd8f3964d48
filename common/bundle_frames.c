#include "common/bundle_frames.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/bundle.h"
#include "common/unpacking.h"

#define READ_AHEAD (256U << 10)
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_MAGIC_SIZE 4
#define ZSTD_CHECKSUM_BIT 0x04 /* in the byte after the magic number */

/* Bounds the work that a hostile file can cause. */
#define FAILURE_LIMIT 16

struct frame_source {
    int fd;
    uint64_t file_size;
    uint64_t offset; /* of the next frame */
    unsigned failures;
    bool end_is_unchecked;
    uint64_t packed_bytes, unpacked_bytes; /* of the frames read so far */

    GByteArray *window; /* the file's bytes from window_offset on */
    uint64_t window_offset;
    GByteArray *content;
    ZSTD_DCtx *decompressor;
};

struct frame_source *frame_source_create(void)
{
    struct frame_source *source = g_new0(struct frame_source, 1);
    source->fd = -1;
    source->window = g_byte_array_new();
    source->content = g_byte_array_new();
    source->decompressor = ZSTD_createDCtx();
    return source;
}

void frame_source_destroy(struct frame_source *source)
{
    if (source == NULL)
        return;
    if (source->fd >= 0)
        close(source->fd);
    ZSTD_freeDCtx(source->decompressor);
    g_byte_array_unref(source->content);
    g_byte_array_unref(source->window);
    g_free(source);
}

int frame_source_open(struct frame_source *source, const char *path, struct error *error)
{
    if (source->fd >= 0)
        close(source->fd);
    source->file_size = source->offset = source->window_offset = source->failures = 0;
    source->packed_bytes = source->unpacked_bytes = 0;
    source->end_is_unchecked = false;
    g_byte_array_set_size(source->window, 0);

    struct stat status;
    source->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return error_set(error, "cannot read %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    source->file_size = (uint64_t)status.st_size;
    source->end_is_unchecked = true;
    return 0;
}

void frame_source_seek(struct frame_source *source, uint64_t offset)
{
    source->offset = offset;
}

/* Gives the bytes from source->offset on: at least `wanted` of them, if they can be read. */
static size_t peek(struct frame_source *source, size_t wanted, const uint8_t **bytes)
{
    uint64_t left = source->file_size - source->offset;
    uint64_t window_end = source->window_offset + source->window->len;
    if (source->offset < source->window_offset || source->offset + MIN(wanted, left) > window_end) {
        g_byte_array_set_size(source->window, MIN(MAX(wanted, READ_AHEAD), left));
        ssize_t got =
            pread(source->fd, source->window->data, source->window->len, (off_t)source->offset);
        g_byte_array_set_size(source->window, MAX(got, 0));
        source->window_offset = source->offset;
    }
    size_t skipped = source->offset - source->window_offset;
    *bytes = source->window->data + skipped;
    return source->window->len - skipped;
}

/* Returns the frame's compressed size, or 0 if it has no end within `limit` bytes. */
static size_t peek_frame(struct frame_source *source, size_t limit, const uint8_t **bytes)
{
    for (size_t wanted = 1;;) {
        size_t available = peek(source, wanted, bytes);
        size_t size = ZSTD_findFrameCompressedSize(*bytes, available);
        if (!ZSTD_isError(size))
            return size;
        if (available < wanted || available >= limit)
            return 0;
        wanted = MIN(available * 2, limit);
    }
}

static int read_frame(struct frame_source *source, struct error *error)
{
    const uint8_t *bytes;
    size_t available = peek(source, 32, &bytes);
    if (available <= ZSTD_MAGIC_SIZE || memcmp(bytes, ZSTD_MAGIC, ZSTD_MAGIC_SIZE) != 0)
        return error_set(error, "it is cut, or no zstd frame");
    unsigned long long size = ZSTD_getFrameContentSize(bytes, available);
    if (size == ZSTD_CONTENTSIZE_ERROR)
        return error_set(error, "it is cut or altered");
    if (size == ZSTD_CONTENTSIZE_UNKNOWN || !(bytes[ZSTD_MAGIC_SIZE] & ZSTD_CHECKSUM_BIT))
        return error_set(error, "it states no size or no checksum");
    if (size > BUNDLE_FRAME_LIMIT)
        return error_set(error, "it unpacks to over the limit of %u MiB", BUNDLE_FRAME_LIMIT >> 20);

    size_t packed = peek_frame(source, ZSTD_compressBound(size), &bytes);
    if (packed == 0)
        return error_set(error, "it is cut or altered");
    /* Over the whole file, or a bomb could come as many small frames. */
    uint64_t unpacked_bytes = source->unpacked_bytes + size;
    if (unpacking_check(source->packed_bytes + packed, unpacked_bytes, 2 * BUNDLE_FRAME_TARGET,
                        error) != 0)
        return -1;
    source->packed_bytes += packed;
    source->unpacked_bytes = unpacked_bytes;
    g_byte_array_set_size(source->content, size);
    size_t result =
        ZSTD_decompressDCtx(source->decompressor, source->content->data, size, bytes, packed);
    if (ZSTD_isError(result))
        return error_set(error, "it is cut or altered (%s)", ZSTD_getErrorName(result));
    source->offset += packed;
    return 0;
}

static void skip_to_next_magic(struct frame_source *source)
{
    source->offset++;
    while (source->offset + ZSTD_MAGIC_SIZE <= source->file_size) {
        const uint8_t *bytes;
        size_t available = peek(source, ZSTD_MAGIC_SIZE, &bytes);
        if (available < ZSTD_MAGIC_SIZE)
            break;
        const uint8_t *found = memmem(bytes, available, ZSTD_MAGIC, ZSTD_MAGIC_SIZE);
        if (found != NULL) {
            source->offset += (uint64_t)(found - bytes);
            return;
        }
        source->offset += available - (ZSTD_MAGIC_SIZE - 1);
    }
    source->offset = source->file_size;
}

void frame_source_count_failure(struct frame_source *source)
{
    source->failures++;
}

static void skip_marks(struct frame_source *source)
{
    while (source->offset < source->file_size) {
        const uint8_t *bytes;
        size_t available = peek(source, BUNDLE_MARK_SIZE, &bytes);
        if (!bundle_file_is_mark(bytes, available))
            break;
        source->offset += BUNDLE_MARK_SIZE;
    }
}

int frame_source_check_end(struct frame_source *source, struct error *error)
{
    if (!source->end_is_unchecked)
        return 0;
    source->end_is_unchecked = false;
    return bundle_file_check(source->fd, error);
}

static bool is_past_the_seal(const struct frame_source *source)
{
    uint64_t sealed = bundle_file_sealed_length(source->fd);
    return sealed != 0 && source->offset >= sealed;
}

int frame_source_next(struct frame_source *source, struct frame_content *content,
                      struct error *error)
{
    skip_marks(source);
    content->offset = source->offset;
    if (source->offset >= source->file_size)
        return 0;
    if (source->failures >= FAILURE_LIMIT) {
        source->offset = source->file_size;
        return error_set(error, "it follows %d bad ones, so the rest of the file was not read",
                         FAILURE_LIMIT);
    }
    if (read_frame(source, error) != 0) {
        if (error != NULL && is_past_the_seal(source))
            error_set(error, "%s; its writer is still at work, or was killed", error->text);
        frame_source_count_failure(source);
        skip_to_next_magic(source);
        return -1;
    }
    content->bytes = source->content->data;
    content->size = source->content->len;
    return 1;
}
