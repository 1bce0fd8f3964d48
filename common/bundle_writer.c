#include <errno.h>
#include <string.h>
#include <zstd.h>

#include "common/bundle_internal.h"

/* Frames are compressed beside the job, where time counts for more than the last few percent. */
#define COMPRESSION_LEVEL 3

struct bundle_writer {
    char *node;
    GString *frame;
    GString *record;
    bool failed;
    GHashTable *strings; /* text -> number */
    GHashTable *calls;   /* the name's string number -> number */
    GHashTable *modules; /* the two string numbers, in 64 bits -> number */
    ZSTD_CCtx *compressor;
};

struct bundle_writer *bundle_writer_create(const char *node)
{
    struct bundle_writer *writer = g_new0(struct bundle_writer, 1);
    writer->node = g_strdup(node);
    writer->frame = g_string_new(NULL);
    writer->record = g_string_new(NULL);
    writer->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->calls = g_hash_table_new(NULL, NULL);
    writer->modules = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    writer->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    return writer;
}

void bundle_writer_destroy(struct bundle_writer *writer)
{
    if (writer == NULL)
        return;
    ZSTD_freeCCtx(writer->compressor);
    g_hash_table_unref(writer->modules);
    g_hash_table_unref(writer->calls);
    g_hash_table_unref(writer->strings);
    g_string_free(writer->record, TRUE);
    g_string_free(writer->frame, TRUE);
    g_free(writer->node);
    g_free(writer);
}

static size_t encode_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

static void append_varint(GString *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(buffer, (char)(value | 0x80));
    g_string_append_c(buffer, (char)value);
}

static void append_sized(GString *buffer, const void *bytes, size_t size)
{
    append_varint(buffer, size);
    g_string_append_len(buffer, bytes, (gssize)size);
}

void bundle_writer_append(struct bundle_writer *writer, const void *bytes, size_t size)
{
    g_string_append_len(writer->record, bytes, (gssize)size);
}

void bundle_writer_append_varint(struct bundle_writer *writer, uint64_t value)
{
    append_varint(writer->record, value);
}

static void add_record(struct bundle_writer *writer, uint32_t id, uint32_t version,
                       const void *fields, size_t size)
{
    if (writer->frame->len == 0) {
        g_string_append(writer->frame, BUNDLE_MAGIC);
        append_varint(writer->frame, BUNDLE_VERSION);
        append_sized(writer->frame, writer->node, strlen(writer->node));
    }
    append_varint(writer->frame, id);
    append_varint(writer->frame, version);
    append_sized(writer->frame, fields, size);
}

static uint32_t number_of(GHashTable *dictionary, const void *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(dictionary, key));
}

static uint32_t give_number(GHashTable *dictionary, void *key)
{
    uint32_t number = g_hash_table_size(dictionary) + 1;
    g_hash_table_insert(dictionary, key, GUINT_TO_POINTER(number));
    return number;
}

uint32_t bundle_writer_string(struct bundle_writer *writer, const char *text)
{
    if (text == NULL || text[0] == '\0')
        return 0;
    uint32_t number = number_of(writer->strings, text);
    if (number != 0)
        return number;
    add_record(writer, BUNDLE_DEFINE_STRING, 1, text, strlen(text));
    return give_number(writer->strings, g_strdup(text));
}

static void add_definition(struct bundle_writer *writer, uint32_t id, const uint32_t *fields,
                           size_t count)
{
    uint8_t bytes[4 * VARINT_MAX_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += encode_varint(bytes + size, fields[i]);
    add_record(writer, id, 1, bytes, size);
}

uint32_t bundle_writer_call(struct bundle_writer *writer, const struct call_info *call)
{
    if (call == NULL)
        return 0;
    uint32_t name = bundle_writer_string(writer, call->name);
    uint32_t number = number_of(writer->calls, GUINT_TO_POINTER(name));
    if (number != 0)
        return number;
    const uint32_t fields[] = {name, call->family, call->pattern, call->traits};
    add_definition(writer, BUNDLE_DEFINE_CALL, fields, G_N_ELEMENTS(fields));
    return give_number(writer->calls, GUINT_TO_POINTER(name));
}

uint32_t bundle_writer_module(struct bundle_writer *writer, const struct bundle_module *module)
{
    if (module == NULL)
        return 0;
    uint32_t fields[2];
    fields[0] = bundle_writer_string(writer, module->path);
    fields[1] = bundle_writer_string(writer, module->build_id);
    uint64_t key = (uint64_t)fields[1] << 32 | fields[0];
    uint32_t number = number_of(writer->modules, &key);
    if (number != 0)
        return number;
    add_definition(writer, BUNDLE_DEFINE_MODULE, fields, G_N_ELEMENTS(fields));
    uint64_t *kept = g_new(uint64_t, 1);
    *kept = key;
    return give_number(writer->modules, kept);
}

void bundle_write(struct bundle_writer *writer, const struct bundle_type *type, const void *record)
{
    struct codec codec = {.writer = writer, .version = type->version};
    g_string_truncate(writer->record, 0);
    type->code(&codec, (void *)record);
    writer->failed |= codec.failed;
    add_record(writer, type->id, type->version, writer->record->str, writer->record->len);
}

size_t bundle_writer_pending(const struct bundle_writer *writer)
{
    return writer->frame->len;
}

static int write_frame(struct bundle_writer *writer, int fd, struct error *error)
{
    if (writer->failed || writer->frame->len > BUNDLE_FRAME_LIMIT) {
        errno = EINVAL;
        return error_set(error, writer->failed ? "a record holds a value that cannot be stored"
                                               : "a frame is larger than the format allows");
    }
    size_t bound = ZSTD_compressBound(writer->frame->len);
    g_autofree char *packed = g_malloc(bound);
    size_t size =
        ZSTD_compress2(writer->compressor, packed, bound, writer->frame->str, writer->frame->len);
    if (ZSTD_isError(size))
        return error_set(error, "cannot compress: %s", ZSTD_getErrorName(size));
    return bundle_file_write(fd, packed, size) == 0 ? 0 : error_set(error, "%m");
}

int bundle_writer_flush(struct bundle_writer *writer, int fd, struct error *error)
{
    int result = writer->frame->len == 0 ? 0 : write_frame(writer, fd, error);
    g_string_truncate(writer->frame, 0);
    g_hash_table_remove_all(writer->strings);
    g_hash_table_remove_all(writer->calls);
    g_hash_table_remove_all(writer->modules);
    writer->failed = false;
    return result;
}
