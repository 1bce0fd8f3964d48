/* For tests that write bundles and traces record by record. */
#ifndef MPIPROF_TESTS_FRAME_SUPPORT_H
#define MPIPROF_TESTS_FRAME_SUPPORT_H

#include <unistd.h>

#include "common/bundle.h"

/* Appends the writer's pending records as a frame, and seals the file. Returns 0 or -1. */
static inline int flush_to_path(struct bundle_writer *writer, const char *path)
{
    int fd = bundle_file_open(path, NULL);
    int result = bundle_writer_flush(writer, fd, NULL);
    bundle_file_seal(fd);
    close(fd);
    return result;
}

#endif
