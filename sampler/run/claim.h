/* Takes a results folder for one launch of `mpiprof run`. Under a launcher every rank does so at
 * the same time, on any node. */
#ifndef MPIPROF_CLAIM_H
#define MPIPROF_CLAIM_H

#include "common/job_record.h"

enum claim {
    CLAIM_TAKEN,
    CLAIM_OCCUPIED, /* by earlier results, or by files that are in the way */
    CLAIM_UNWRITABLE,
};

/* What becomes of results that are in the folder. */
enum claim_mode {
    CLAIM_REFUSING,
    CLAIM_REPLACING, /* removes them, and nothing else */
    CLAIM_RESTORING, /* refuses them, but for what this launch's collectors may have written */
};

/* Makes the folder if need be and puts `record` in it, unless a process with the same `launch` has
 * done so. */
enum claim claim_results(const char *results, uint64_t launch, const struct job_record *record,
                         enum claim_mode mode, struct error *error);

/* The launch that has the folder, or 0. */
uint64_t claim_holder(const char *results);

#endif
