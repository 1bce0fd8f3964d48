/* Streams a report into its file, in the layout that report.c reads in constant memory. A failure
 * to write shows at report_writer_finish(). */
#ifndef MPIPROF_REPORT_WRITER_H
#define MPIPROF_REPORT_WRITER_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "common/error.h"

struct report_writer;

/* Starts the document, under a temporary name. */
struct report_writer *report_writer_create(const char *path, const json_t *job,
                                           struct error *error);

/* Starts the next run, with all but its long arrays. Readers may abridge a minor one. */
void report_writer_run(struct report_writer *writer, json_t *run, bool is_minor);

/* Starts a long array of that run. "pairs" comes first. */
void report_writer_array(struct report_writer *writer, const char *name);

/* Starts a row of that array. Append one JSON object, without a newline, to what is returned. */
GString *report_writer_row(struct report_writer *writer);

/* Ends the document, gives it its name and destroys the writer. On failure an older report stays.
 */
int report_writer_finish(struct report_writer *writer, struct error *error);

#endif
