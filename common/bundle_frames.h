/* The compressed layer of a bundle: finds whole frames in a file that may be damaged. */
#ifndef MPIPROF_BUNDLE_FRAMES_H
#define MPIPROF_BUNDLE_FRAMES_H

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct frame_content {
    const uint8_t *bytes; /* good until the next frame is read */
    size_t size;
    uint64_t offset; /* of the frame in the file; also set on failure */
};

struct frame_source *frame_source_create(void);
void frame_source_destroy(struct frame_source *source);

/* Closes the previous file. Refuses all but regular files. */
int frame_source_open(struct frame_source *source, const char *path, struct error *error);
void frame_source_seek(struct frame_source *source, uint64_t offset);

/* Returns 1 with a verified frame, 0 at the end, or -1 for a stretch that is no such frame. */
int frame_source_next(struct frame_source *source, struct frame_content *content,
                      struct error *error);

/* Call it at the end. Fails, once for each opening, if the file is not all there. */
int frame_source_check_end(struct frame_source *source, struct error *error);

/* Counts a frame whose content was bad. After too many, the rest of the file is given up. */
void frame_source_count_failure(struct frame_source *source);

#endif
