/* Finds the event files for a processor and lays them over one another.
 *
 * NAME.events is looked for in share/mpiprof/events, in SYSCONFDIR/mpiprof/events and in the folder
 * that MPIPROF_EVENTS names. Keys of a later folder replace those of an earlier one, and a file's
 * keys those of the file that it extends. docs/counters.md gives the format. */
#ifndef MPIPROF_EVENT_FILES_H
#define MPIPROF_EVENT_FILES_H

#include <glib.h>

#include "common/error.h"
#include "sampler/collector/counters/processor.h"

#define EVENT_FILE_GENERIC "generic"

/* The name of the file for that processor, else EVENT_FILE_GENERIC; g_free() it. */
char *event_files_match(const struct processor *processor, struct error *error);

gboolean event_files_exist(const char *name);

/* That file with all that lies under it. */
GKeyFile *event_files_load(const char *name, struct error *error);

#endif
