/* For whom the ranks of a stuck run wait. */
#ifndef MPIPROF_WAIT_GRAPH_H
#define MPIPROF_WAIT_GRAPH_H

#include "aggregator/model.h"

enum blame {
    BLAME_ALL,    /* all wait, and nothing sets any of them apart */
    BLAME_CYCLE,  /* each of the ranks waits for the next, and the last for the first */
    BLAME_STUCK,  /* the ranks wait in a call that names no peer, and all others wait for them */
    BLAME_BEHIND, /* ... and had made that call less often than the others who are in it */
    BLAME_AHEAD,  /* ... once more than the others, who are in a collective call */

    /* Of these four, a later one comes first. */
    BLAME_OUTSIDE,  /* the ranks were in no MPI call */
    BLAME_DEAD,     /* ... had ended long before the others, without MPI_Finalize */
    BLAME_FINISHED, /* ... had reached MPI_Finalize */
    BLAME_MISSING,  /* ... delivered no data */
};

bool rank_is_waiting(const struct rank *rank);
bool rank_is_in_file_access(const struct rank *rank);

/* For how long before its end it had entered or left no call. NAN if unknown. */
double rank_stuck_seconds(const struct rank *rank);

/* How often it had entered the call that it waits in, this time included. 0 if it does not wait. */
uint64_t rank_open_call_count(const struct rank *rank);

/* Appends the ranks to `culprits`, an array of int32_t. The run had been stuck for `seconds`. */
enum blame wait_graph_blame(const struct run *run, double seconds, GArray *culprits);

#endif
