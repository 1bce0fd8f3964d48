/* Puts a run's nodes on one clock, from what must have happened before what. */
#ifndef MPIPROF_TRACE_ALIGN_H
#define MPIPROF_TRACE_ALIGN_H

#include "aggregator/trace/run.h"

/* Adjusts trace->clocks, and sets trace->violation and the summary's account of the clocks. With
 * several nodes it replays the run twice. */
int trace_align(struct trace *trace, struct error *error);

#endif
