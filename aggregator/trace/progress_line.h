/* A line on stderr that shows how far long work has come, if stderr is a terminal. */
#ifndef MPIPROF_PROGRESS_LINE_H
#define MPIPROF_PROGRESS_LINE_H

#include <stdbool.h>
#include <stdint.h>

struct progress_line {
    const char *label; /* NULL: show nothing */
    int64_t due;
    bool shown;
};

struct progress_line progress_line_begin(const char *label);

/* Reads the clock, so do not call it for every event. Short work shows nothing. */
void progress_line_show(struct progress_line *progress, uint64_t done, uint64_t total);

/* Wipes the line. */
void progress_line_end(struct progress_line *progress);

#endif
