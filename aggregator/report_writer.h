/* Streams a report's text, in the layout that report.c reads in constant memory. */
#ifndef MPIPROF_REPORT_WRITER_H
#define MPIPROF_REPORT_WRITER_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

struct report_writer;

/* Gets the text in pieces that end with a line. */
typedef void report_text_sink(void *data, const GString *text, bool only_rows);

/* `head` has the document's members but `runs`. */
struct report_writer *report_writer_create(const json_t *head, report_text_sink *sink, void *data);

/* Starts the next run, with all but its long arrays. Readers may abridge a minor one. */
void report_writer_run(struct report_writer *writer, json_t *run, bool is_minor);

/* Starts a long array of that run. "pairs" comes first. */
void report_writer_array(struct report_writer *writer, const char *name);

/* Starts a row of that array. Append one JSON object, without a newline, to what is returned. */
GString *report_writer_row(struct report_writer *writer);

/* Ends the document and destroys the writer. */
void report_writer_finish(struct report_writer *writer);

#endif
