#include "common/bundle_codec.h"

#include <math.h>
#include <string.h>

#include "common/bundle_internal.h"

void codec_require(struct codec *codec, bool holds)
{
    if (holds)
        return;
    codec->failed = true;
    codec->at = codec->end;
}

void codec_varint(struct codec *codec, uint64_t *value)
{
    if (codec->writer != NULL) {
        bundle_writer_append_varint(codec->writer, *value);
        return;
    }
    uint64_t sum = 0;
    const uint8_t *at = codec->at;
    for (unsigned shift = 0; at != codec->end; shift += 7) {
        uint8_t byte = *at++;
        if (shift == 63 && byte > 1)
            break;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            codec->at = at;
            *value = sum;
            return;
        }
    }
    codec_require(codec, false);
    *value = 0;
}

void codec_bool(struct codec *codec, bool *value)
{
    uint32_t number = codec->writer != NULL && *value;
    codec_bounded(codec, &number, 1);
    if (codec->writer == NULL)
        *value = number;
}

/* Zigzag: 0, -1, 1, -2 become 0, 1, 2, 3. */
void codec_i64(struct codec *codec, int64_t *value)
{
    uint64_t folded = codec->writer != NULL ? ((uint64_t)*value << 1) ^ -(uint64_t)(*value < 0) : 0;
    codec_u64(codec, &folded);
    if (codec->writer == NULL)
        *value = (int64_t)((folded >> 1) ^ -(folded & 1));
}

void codec_i32(struct codec *codec, int32_t *value)
{
    int64_t wide = codec->writer != NULL ? *value : 0;
    codec_i64(codec, &wide);
    codec_require(codec, wide >= INT32_MIN && wide <= INT32_MAX);
    if (codec->writer == NULL)
        *value = codec->failed ? 0 : (int32_t)wide;
}

/* With its bytes reversed, a round number is a small integer. */
void codec_double(struct codec *codec, double *value)
{
    union {
        double number;
        uint64_t bits;
    } pun = {.number = codec->writer != NULL ? *value : 0};
    uint64_t reversed = __builtin_bswap64(pun.bits);
    codec_u64(codec, &reversed);
    pun.bits = __builtin_bswap64(reversed);
    codec_require(codec, isfinite(pun.number));
    if (codec->writer == NULL)
        *value = codec->failed ? 0 : pun.number;
}

void codec_bytes(struct codec *codec, const uint8_t **bytes, size_t *size)
{
    if (codec->writer != NULL) {
        bundle_writer_append_varint(codec->writer, *size);
        bundle_writer_append(codec->writer, *bytes, *size);
        return;
    }
    uint64_t length;
    codec_u64(codec, &length);
    codec_require(codec, length <= (uint64_t)(codec->end - codec->at));
    *size = codec->failed ? 0 : length;
    *bytes = codec->at;
    codec->at += *size;
}

static inline const void *read_entry(struct codec *codec, enum bundle_definition_id kind)
{
    const GPtrArray *dictionary = ((GPtrArray *const *)codec->dictionaries)[kind];
    uint32_t number = 0;
    codec_bounded(codec, &number, dictionary->len - 1);
    return dictionary->pdata[number];
}

void codec_string(struct codec *codec, const char **text)
{
    if (codec->writer != NULL)
        bundle_writer_append_varint(codec->writer, bundle_writer_string(codec->writer, *text));
    else
        *text = read_entry(codec, BUNDLE_DEFINE_STRING);
}

void codec_call(struct codec *codec, const struct call_info **call)
{
    if (codec->writer != NULL)
        bundle_writer_append_varint(codec->writer, bundle_writer_call(codec->writer, *call));
    else
        *call = read_entry(codec, BUNDLE_DEFINE_CALL);
}

void codec_location(struct codec *codec, struct bundle_location *location)
{
    if (codec->writer != NULL)
        bundle_writer_append_varint(codec->writer,
                                    bundle_writer_module(codec->writer, location->module));
    else
        location->module = read_entry(codec, BUNDLE_DEFINE_MODULE);
    codec_u64(codec, &location->offset);
}

char *build_id_as_text(const void *bytes, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(text, FALSE);
}
