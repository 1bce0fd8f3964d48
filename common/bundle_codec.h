/* The fields of bundle records. One function a record type both writes and reads it:
 *
 *     static void code_sample(struct codec *codec, void *record)
 *     {
 *         struct sample *sample = record;
 *         codec_location(codec, &sample->where);
 *         codec_u64(codec, &sample->count);
 *     }
 *     const struct bundle_type sample_type = {BUNDLE_HOTSPOTS_FIRST, 1, code_sample};
 *
 * Writing leaves the record unchanged. After a read has failed, all later ones give 0, "" or NULL,
 * so a coding function needs no checks of its own. */
#ifndef MPIPROF_BUNDLE_CODEC_H
#define MPIPROF_BUNDLE_CODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/calls.h"

/* An ELF file. A reader makes one for each distinct (path, build_id), and numbers them from 0. */
struct bundle_module {
    const char *path;
    const char *build_id; /* in hexadecimal; "" if it has none */
    uint32_t index;       /* ignored by the writer */
};

/* A build id as bundle_module holds it; g_free() it. */
char *build_id_as_text(const void *bytes, size_t size);

struct bundle_location {
    const struct bundle_module *module; /* NULL for code in no file */
    uint64_t offset;                    /* the address in the ELF file, else in the process */
};

struct codec {
    struct bundle_writer *writer; /* NULL when reading */
    struct bundle_reader *reader; /* NULL when writing */
    const void *dictionaries;     /* private: the reader's */
    uint32_t version;             /* of this record; at most that of its bundle_type */
    bool failed;
    const uint8_t *at, *end; /* reading: what is left of the record */
};

/* Ids are never reused. Raise `version` with any change of fields, and keep reading older ones. */
struct bundle_type {
    uint32_t id;
    uint32_t version;
    void (*code)(struct codec *codec, void *record);
};

/* Marks the record as bad unless `holds`. */
void codec_require(struct codec *codec, bool holds);

/* The general case of codec_u64(). */
void codec_varint(struct codec *codec, uint64_t *value);

__attribute__((always_inline)) static inline void codec_u64(struct codec *codec, uint64_t *value)
{
    const uint8_t *at = codec->at;
    if (at != codec->end && *at < 0x80) {
        codec->at = at + 1;
        *value = *at;
        return;
    }
    /* Unrolled, and with no check of the end: most of a large job's reading is here. */
    if (codec->end - at >= 9) {
        uint64_t sum = *at & 0x7f;
#pragma GCC unroll 8
        for (unsigned i = 1; i < 9; i++) {
            sum |= (uint64_t)(at[i] & 0x7f) << 7 * i;
            if (at[i] < 0x80) {
                codec->at = at + i + 1;
                *value = sum;
                return;
            }
        }
    }
    codec_varint(codec, value);
}

/* An array's length or an enumeration: above `limit` the record is bad, and reads as 0. */
static inline void codec_bounded(struct codec *codec, uint32_t *value, uint32_t limit)
{
    uint64_t wide = codec->writer != NULL ? *value : 0;
    codec_u64(codec, &wide);
    if (wide > limit)
        codec_require(codec, false);
    if (codec->writer == NULL)
        *value = wide <= limit ? (uint32_t)wide : 0;
}

static inline void codec_u32(struct codec *codec, uint32_t *value)
{
    codec_bounded(codec, value, UINT32_MAX);
}

void codec_i64(struct codec *codec, int64_t *value);
void codec_i32(struct codec *codec, int32_t *value);
void codec_bool(struct codec *codec, bool *value);

/* Finite values only. Zero takes one byte. */
void codec_double(struct codec *codec, double *value);

/* Reading gives a pointer into the frame, good until the next bundle_next(). */
void codec_bytes(struct codec *codec, const uint8_t **bytes, size_t *size);

/* These three are stored once a frame, however often they are used. What a reader gives lasts as
 * long as the reader, and equal values have equal pointers, across all the files that it read.
 * Text is any bytes but NUL, not always UTF-8; NULL is written as "". */
void codec_string(struct codec *codec, const char **text);
void codec_call(struct codec *codec, const struct call_info **call); /* may be NULL */
void codec_location(struct codec *codec, struct bundle_location *location);

#endif
