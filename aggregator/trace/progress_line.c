#include "aggregator/trace/progress_line.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#define INTERVAL_US 200000

struct progress_line progress_line_begin(const char *label)
{
    return (struct progress_line){isatty(STDERR_FILENO) ? label : NULL,
                                  g_get_monotonic_time() + INTERVAL_US, false};
}

void progress_line_show(struct progress_line *progress, uint64_t done, uint64_t total)
{
    if (progress->label == NULL || g_get_monotonic_time() < progress->due)
        return;
    fprintf(stderr, "\r\033[K%s: %u%%", progress->label,
            (unsigned)(100 * MIN(done, total) / MAX(total, 1)));
    progress->due = g_get_monotonic_time() + INTERVAL_US;
    progress->shown = true;
}

void progress_line_end(struct progress_line *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
