/* What the bundle writer, reader and codec share. */
#ifndef MPIPROF_BUNDLE_INTERNAL_H
#define MPIPROF_BUNDLE_INTERNAL_H

#include <glib.h>

#include "common/bundle.h"

#define BUNDLE_MAGIC "MPIPROFB"
#define BUNDLE_MAGIC_SIZE 8
#define VARINT_MAX_SIZE 10

/* Each adds the next entry, counting from 1, to one of the frame's three dictionaries. */
enum bundle_definition_id {
    BUNDLE_DEFINE_STRING = 1,
    BUNDLE_DEFINE_CALL,
    BUNDLE_DEFINE_MODULE,
};

/* Appends to the record that is being written. */
void bundle_writer_append(struct bundle_writer *writer, const void *bytes, size_t size);
void bundle_writer_append_varint(struct bundle_writer *writer, uint64_t value);

/* A value's number in the frame, which defines it first if need be. 0 for "" and NULL. */
uint32_t bundle_writer_string(struct bundle_writer *writer, const char *text);
uint32_t bundle_writer_call(struct bundle_writer *writer, const struct call_info *call);
uint32_t bundle_writer_module(struct bundle_writer *writer, const struct bundle_module *module);

#endif
