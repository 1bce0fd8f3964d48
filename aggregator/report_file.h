/* The file that holds a report's text: zstd frames, which any zstd reads as one stream. A frame
 * that holds only rows of one long array follows a mark, so that a reader can pass over it. */
#ifndef MPIPROF_REPORT_FILE_H
#define MPIPROF_REPORT_FILE_H

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct report_file;

/* Starts the file, under a temporary name. */
struct report_file *report_file_create(const char *path, struct error *error);

/* A report_text_sink for a struct report_file. A failure shows at report_file_finish(). */
void report_file_add_frame(void *data, const GString *text, bool only_rows);

/* Gives the file its name and destroys `file`. On failure an older report stays. */
int report_file_finish(struct report_file *file, struct error *error);

struct report_sink {
    void *data;
    int (*take)(void *data, const char *text, size_t size, struct error *error);
    const bool *skips_rows; /* looked at before each frame of rows; may be NULL */
};

/* Passes on the text of a file, compressed or not, in pieces. The error does not name the file.
 * errno is EBADMSG if it is cut or altered. */
int report_file_read(const char *path, struct report_sink sink, struct error *error);

#endif
