/* Hotspots in the text report. */
#ifndef MPIPROF_HOTSPOTS_TEXT_H
#define MPIPROF_HOTSPOTS_TEXT_H

#include "aggregator/section.h"

/* The largest functions; with view->all, the flat profile, the lines, and callers and callees. */
void hotspots_print(const struct text_view *view, GString *out);

#endif
