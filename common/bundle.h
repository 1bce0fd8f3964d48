/* Bundles: what a node ships to the results folder.
 *
 * A bundle is a sequence of checksummed zstd frames of records, in a file as bundle_file.h has it.
 * Each frame stands alone and names its node, so bundles can be appended to and joined, and damage
 * costs only its own frame.
 * Neither a writer nor a reader may be shared between threads. */
#ifndef MPIPROF_BUNDLE_H
#define MPIPROF_BUNDLE_H

#include "common/bundle_codec.h"
#include "common/bundle_file.h"
#include "common/bundle_records.h"
#include "common/error.h"

/* A node's bundle is RESULTS/nodes/HOST.bundle. */
#define BUNDLE_FOLDER "nodes"
#define BUNDLE_SUFFIX ".bundle"

#define BUNDLE_VERSION 1
#define BUNDLE_FRAME_LIMIT (64U << 20) /* uncompressed; a larger frame is not written or read */
#define BUNDLE_FRAME_TARGET (4U << 20) /* flush at the next rank or chunk once this is pending */

struct bundle_writer *bundle_writer_create(const char *node);
void bundle_writer_destroy(struct bundle_writer *writer);

/* Adds a record to the pending frame. A failure shows at the flush. */
void bundle_write(struct bundle_writer *writer, const struct bundle_type *type, const void *record);

/* The uncompressed size of the pending frame. */
size_t bundle_writer_pending(const struct bundle_writer *writer);

/* Writes the pending records, if any, as one frame to `fd`, from bundle_file_open(). They are
 * dropped even on failure, when part of the frame may have been written. */
int bundle_writer_flush(struct bundle_writer *writer, int fd, struct error *error);

/* One reader serves any number of files in turn, with one set of strings, calls and modules. */
struct bundle_reader *bundle_reader_create(void);
void bundle_reader_destroy(struct bundle_reader *reader);

/* Closes the previous file. Refuses all but regular files. */
int bundle_reader_open(struct bundle_reader *reader, const char *path, struct error *error);

/* Steps to the next record and returns its id, or 0 at the end of the file. A frame's checksum is
 * verified before its first record is given. Returns -1 for a cut, altered, oversized or newer
 * frame, and at the end of a cut file: report the error and call again, to go on. */
int bundle_next(struct bundle_reader *reader, struct error *error);

/* Reads the current record, which has that type, into `record`; array entries past their length
 * are left alone. Fails on bad fields and on a version newer than the type's. */
int bundle_decode(struct bundle_reader *reader, const struct bundle_type *type, void *record,
                  struct error *error);

/* The node that wrote the current frame; a string as codec_string() gives them. */
const char *bundle_reader_node(const struct bundle_reader *reader);

/* Where the current frame starts in the file, and a way back to it for bundle_next(). */
uint64_t bundle_reader_frame_offset(const struct bundle_reader *reader);
void bundle_reader_seek(struct bundle_reader *reader, uint64_t frame_offset);

/* A reader numbers the calls it meets from 0, below BUNDLE_CALL_LIMIT. `call` must be a reader's.
 */
#define BUNDLE_CALL_LIMIT 1024
struct bundle_call {
    struct call_info info;
    uint32_t index;
};

static inline uint32_t bundle_call_index(const struct call_info *call)
{
    return ((const struct bundle_call *)(const void *)call)->index;
}

#endif
