/* The second pass over the bundles: each rank's figures go into the model, and every record is
 * offered to the sections. */
#ifndef MPIPROF_MERGE_H
#define MPIPROF_MERGE_H

#include "aggregator/section.h"

/* A section with its state. An array of them ends with a NULL section. */
struct active_section {
    const struct section *section;
    void *state;
};

/* Leaves rank.calls[].seconds as the looks alone give them: see statistics/rank_time.h. */
void merge_bundles(struct job *job, const struct active_section *sections);

/* Frees what merge_bundles() added to the job. */
void merge_release(struct job *job);

#endif
