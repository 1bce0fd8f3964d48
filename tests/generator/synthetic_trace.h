/* The trace of a made-up job: halo exchanges on a ring, an Allreduce, and a gather by hand. */
#ifndef MPIPROF_SYNTHETIC_TRACE_H
#define MPIPROF_SYNTHETIC_TRACE_H

#include "common/bundle.h"

/* Appends `rounds` of the rank's calls to FOLDER/NODE.trace. Returns 0, or -1 with the reason. */
int synthetic_trace_write(const char *folder, const char *node, const struct bundle_rank *rank,
                          uint32_t rounds, struct error *error);

#endif
