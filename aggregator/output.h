/* A command's output: files that appear whole or not at all, and text in large pieces. */
#ifndef MPIPROF_OUTPUT_H
#define MPIPROF_OUTPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

/* Fails if `path` exists, unless `force` is set and it is a regular file. */
int output_check(const char *path, bool force, struct error *error);

/* After output_check(), makes an empty file beside `path` and returns its name. */
char *output_begin(const char *path, bool force, struct error *error);

/* Renames that file to `path` if `result` is 0, or else removes it. Frees `temporary`. */
int output_finish(char *temporary, const char *path, int result, struct error *error);

typedef int output_writer(const void *data, FILE *out, struct error *error);

/* Both of the above, around `write`. With NULL or "-" for `path`, it writes to standard output. */
int output_write(const char *path, bool force, output_writer *write, const void *data,
                 struct error *error);

/* Gathers text and writes it in large pieces. `failed` suits trace_visitor.stop. */
struct output_buffer {
    FILE *file;
    GString *text;
    bool failed;
};

void output_flush_if_full(struct output_buffer *buffer);

/* Frees the text. `result` is that of the work so far: the rest is written only if it is 0. Returns
 * it, or fails. */
int output_close(struct output_buffer *buffer, int result, struct error *error);

#endif
