#include <inttypes.h>
#include <string.h>

#include "common/bundle_frames.h"
#include "common/bundle_internal.h"

/* What a reader keeps for its whole life is bounded too. */
#define KEPT_BYTES_LIMIT (128U << 20)
#define ENTRY_OVERHEAD 64

struct bundle_reader {
    struct frame_source *source;
    char *path;

    GHashTable *strings; /* a set */
    GHashTable *calls;   /* a kept name -> struct bundle_call */
    GHashTable *modules; /* a set of struct bundle_module, whose strings are kept ones */
    size_t kept_bytes;
    const char *empty;

    struct frame_content frame;
    const char *node;
    GPtrArray *dictionaries[BUNDLE_DEFINE_MODULE + 1];
    struct codec rest;   /* of the frame */
    struct codec record; /* the current one */
    uint32_t record_id;
};

static guint hash_module(gconstpointer key)
{
    const struct bundle_module *module = key;
    return g_direct_hash(module->path) * 31 + g_direct_hash(module->build_id);
}

static gboolean same_module(gconstpointer left, gconstpointer right)
{
    const struct bundle_module *a = left, *b = right;
    return a->path == b->path && a->build_id == b->build_id;
}

static const char *keep_string(struct bundle_reader *reader, const uint8_t *bytes, size_t size)
{
    char *text = g_strndup((const char *)bytes, size);
    const char *kept = g_hash_table_lookup(reader->strings, text);
    if (kept != NULL) {
        g_free(text);
        return kept;
    }
    reader->kept_bytes += size + ENTRY_OVERHEAD;
    g_hash_table_add(reader->strings, text);
    return text;
}

struct bundle_reader *bundle_reader_create(void)
{
    struct bundle_reader *reader = g_new0(struct bundle_reader, 1);
    reader->source = frame_source_create();
    reader->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    reader->modules = g_hash_table_new_full(hash_module, same_module, g_free, NULL);
    reader->node = reader->empty = keep_string(reader, (const uint8_t *)"", 0);
    for (int kind = BUNDLE_DEFINE_STRING; kind <= BUNDLE_DEFINE_MODULE; kind++) {
        reader->dictionaries[kind] = g_ptr_array_new();
        g_ptr_array_add(reader->dictionaries[kind],
                        kind == BUNDLE_DEFINE_STRING ? (void *)reader->empty : NULL);
    }
    return reader;
}

void bundle_reader_destroy(struct bundle_reader *reader)
{
    if (reader == NULL)
        return;
    for (int kind = BUNDLE_DEFINE_STRING; kind <= BUNDLE_DEFINE_MODULE; kind++)
        g_ptr_array_unref(reader->dictionaries[kind]);
    g_hash_table_unref(reader->modules);
    g_hash_table_unref(reader->calls);
    g_hash_table_unref(reader->strings);
    frame_source_destroy(reader->source);
    g_free(reader->path);
    g_free(reader);
}

static void leave_frame(struct bundle_reader *reader)
{
    reader->rest = reader->record =
        (struct codec){.reader = reader, .dictionaries = reader->dictionaries};
    reader->record_id = 0;
}

int bundle_reader_open(struct bundle_reader *reader, const char *path, struct error *error)
{
    leave_frame(reader);
    g_free(reader->path);
    reader->path = g_strdup(path);
    return frame_source_open(reader->source, path, error);
}

void bundle_reader_seek(struct bundle_reader *reader, uint64_t frame_offset)
{
    leave_frame(reader);
    frame_source_seek(reader->source, frame_offset);
}

uint64_t bundle_reader_frame_offset(const struct bundle_reader *reader)
{
    return reader->frame.offset;
}

const char *bundle_reader_node(const struct bundle_reader *reader)
{
    return reader->node;
}

static const void *read_call(struct bundle_reader *reader, struct codec *codec)
{
    const char *name;
    uint32_t family = 0, pattern = 0, traits = 0;
    codec_string(codec, &name);
    codec_bounded(codec, &family, UINT8_MAX);
    codec_bounded(codec, &pattern, UINT8_MAX);
    codec_bounded(codec, &traits, UINT8_MAX);
    struct bundle_call *call = g_hash_table_lookup(reader->calls, name);
    if (call != NULL)
        return call;

    uint32_t index = g_hash_table_size(reader->calls);
    codec_require(codec, index < BUNDLE_CALL_LIMIT && strlen(name) < sizeof call->info.name);
    if (codec->failed)
        return NULL;
    call = g_new0(struct bundle_call, 1);
    g_strlcpy(call->info.name, name, sizeof call->info.name);
    /* A later release may know more kinds, and these two are used as array indices. */
    call->info.family = MIN(family, FAMILY_OTHER);
    call->info.pattern = pattern <= PATTERN_NEIGHBOURS ? pattern : PATTERN_NONE;
    call->info.traits = traits;
    call->index = index;
    g_hash_table_insert(reader->calls, (void *)name, call);
    return call;
}

static const void *read_module(struct bundle_reader *reader, struct codec *codec)
{
    struct bundle_module wanted = {.index = g_hash_table_size(reader->modules)};
    codec_string(codec, &wanted.path);
    codec_string(codec, &wanted.build_id);
    struct bundle_module *module = g_hash_table_lookup(reader->modules, &wanted);
    if (module == NULL) {
        module = g_new(struct bundle_module, 1);
        *module = wanted;
        reader->kept_bytes += sizeof *module + ENTRY_OVERHEAD;
        g_hash_table_add(reader->modules, module);
    }
    return module;
}

static int define(struct bundle_reader *reader, struct error *error)
{
    struct codec *codec = &reader->record;
    size_t size = (size_t)(codec->end - codec->at);
    if (reader->record_id > BUNDLE_DEFINE_MODULE || codec->version != 1)
        return error_set(error, "it was written by a newer mpiprof");
    if (reader->kept_bytes + size > KEPT_BYTES_LIMIT)
        return error_set(error, "the job's names exceed the limit of %u MiB",
                         KEPT_BYTES_LIMIT >> 20);
    const void *entry;
    if (reader->record_id == BUNDLE_DEFINE_STRING)
        entry = keep_string(reader, codec->at, size);
    else if (reader->record_id == BUNDLE_DEFINE_CALL)
        entry = read_call(reader, codec);
    else
        entry = read_module(reader, codec);
    if (codec->failed)
        return error_set(error, "it defines a bad call or module");
    g_ptr_array_add(reader->dictionaries[reader->record_id], (void *)entry);
    return 0;
}

static int enter_frame(struct bundle_reader *reader, struct error *error)
{
    const struct frame_content *frame = &reader->frame;
    if (frame->size < BUNDLE_MAGIC_SIZE ||
        memcmp(frame->bytes, BUNDLE_MAGIC, BUNDLE_MAGIC_SIZE) != 0)
        return error_set(error, "it is not part of a bundle");
    reader->rest.at = frame->bytes + BUNDLE_MAGIC_SIZE;
    reader->rest.end = frame->bytes + frame->size;
    uint32_t version = 0;
    codec_u32(&reader->rest, &version);
    if (version > BUNDLE_VERSION)
        return error_set(error, "it was written by a newer mpiprof (format %u; this one reads %d)",
                         version, BUNDLE_VERSION);
    const uint8_t *node;
    size_t size;
    codec_bytes(&reader->rest, &node, &size);
    if (reader->rest.failed || version == 0 || size > UINT8_MAX)
        return error_set(error, "its header is bad");
    reader->node = keep_string(reader, node, size);
    for (int kind = BUNDLE_DEFINE_STRING; kind <= BUNDLE_DEFINE_MODULE; kind++)
        g_ptr_array_set_size(reader->dictionaries[kind], 1);
    return 0;
}

static int take_record(struct bundle_reader *reader, struct error *error)
{
    uint64_t id, version;
    size_t size;
    codec_u64(&reader->rest, &id);
    codec_u64(&reader->rest, &version);
    codec_bytes(&reader->rest, &reader->record.at, &size);
    if (reader->rest.failed || id == 0 || id > INT32_MAX || version == 0 || version > UINT32_MAX)
        return error_set(error, "it holds a malformed record");
    reader->record_id = (uint32_t)id;
    reader->record.version = (uint32_t)version;
    reader->record.end = reader->record.at + size;
    reader->record.failed = false;
    return id < BUNDLE_RANK ? define(reader, error) : 0;
}

static int blame_frame(struct bundle_reader *reader, struct error *error)
{
    leave_frame(reader);
    if (error == NULL)
        return -1;
    return error_set(error, "%s: the frame at byte %" PRIu64 " cannot be read: %s", reader->path,
                     reader->frame.offset, error->text);
}

static int check_end(struct bundle_reader *reader, struct error *error)
{
    struct error cause;
    if (frame_source_check_end(reader->source, &cause) == 0)
        return 0;
    return error_set(error, "%s is not whole: %s", reader->path, cause.text);
}

int bundle_next(struct bundle_reader *reader, struct error *error)
{
    do {
        int result;
        if (reader->rest.at != reader->rest.end) {
            result = take_record(reader, error);
        } else {
            leave_frame(reader);
            int found = frame_source_next(reader->source, &reader->frame, error);
            if (found <= 0)
                return found == 0 ? check_end(reader, error) : blame_frame(reader, error);
            result = enter_frame(reader, error);
        }
        if (result != 0) {
            frame_source_count_failure(reader->source);
            return blame_frame(reader, error);
        }
    } while (reader->record_id < BUNDLE_RANK);
    return (int)reader->record_id;
}

int bundle_decode(struct bundle_reader *reader, const struct bundle_type *type, void *record,
                  struct error *error)
{
    struct codec codec = reader->record;
    if (codec.version > type->version)
        return error_set(error,
                         "%s was written by a newer mpiprof (version %u of record %u; this one "
                         "reads %u)",
                         reader->path, codec.version, type->id, type->version);
    codec_require(&codec, reader->record_id == type->id);
    type->code(&codec, record);
    if (codec.failed || codec.at != codec.end)
        return error_set(error, "%s: the frame at byte %" PRIu64 " holds a bad record of type %u",
                         reader->path, reader->frame.offset, type->id);
    return 0;
}
