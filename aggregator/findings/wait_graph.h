/* For whom the ranks of a stuck run wait. */
#ifndef MPIPROF_WAIT_GRAPH_H
#define MPIPROF_WAIT_GRAPH_H

#include "aggregator/model.h"

enum blame {
    BLAME_NOBODY,   /* all wait, and their calls name no peer */
    BLAME_CYCLE,    /* each of the ranks waits for the next, and the last for the first */
    BLAME_OUTSIDE,  /* the ranks were in no MPI call */
    BLAME_FINISHED, /* ... had reached MPI_Finalize */
    BLAME_MISSING,  /* ... delivered no data */
};

bool rank_is_waiting(const struct rank *rank);

/* Appends the ranks to `culprits`, an array of int32_t. */
enum blame wait_graph_blame(const struct run *run, GArray *culprits);

#endif
