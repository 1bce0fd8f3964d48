/* Turns glances at ranks into groups and a verdict for each run. docs/live.md gives the keys. */
#ifndef MPIPROF_LIVE_DESCRIBE_H
#define MPIPROF_LIVE_DESCRIBE_H

#include <glib.h>
#include <jansson.h>

/* Sorts `glances`, of struct glance, and passes over a process that is in it twice. */
json_t *live_describe(GPtrArray *glances);

/* That document for a terminal; g_free() it. */
char *live_as_text(const json_t *document);

#endif
