/* Sets calls aside on disk in several piles, so that one replay can serve a writer that takes only
 * some ranks at a time. The calls point into their trace, which must stay open. */
#ifndef MPIPROF_TRACE_CALL_SPOOL_H
#define MPIPROF_TRACE_CALL_SPOOL_H

#include <glib.h>

#include "aggregator/trace/trace.h"

/* Its file in `folder` has no name, and is made when it is first needed. */
struct call_spool *call_spool_create(const char *folder, guint piles);
void call_spool_destroy(struct call_spool *spool);

/* Returns 0, or -1 with the reason. */
int call_spool_add(struct call_spool *spool, guint pile, const struct timeline_event *event,
                   const struct timeline_part *parts, size_t part_count, struct error *error);

/* Gives a pile to visitor->call, in the order in which it was added. */
int call_spool_play(struct call_spool *spool, guint pile, const struct trace_visitor *visitor,
                    struct error *error);

#endif
