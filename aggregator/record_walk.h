/* One pass over the records of all of a job's bundles. */
#ifndef MPIPROF_RECORD_WALK_H
#define MPIPROF_RECORD_WALK_H

#include "aggregator/model.h"

struct record_visitor {
    /* A frame of that node starts. `node` is added to the job if it is new. */
    void (*frame)(void *data, struct node *node);
    /* Decode the record through job->reader. */
    int (*record)(void *data, int id, struct error *error);
};

/* What cannot be read, and what the visitor fails on, goes to job->problems, once. */
void walk_records(struct job *job, const struct record_visitor *visitor, void *data);

#endif
