/* Where the ranks of a run that did not finish stood, grouped by call and place. */
#ifndef MPIPROF_STANCES_H
#define MPIPROF_STANCES_H

#include "aggregator/model.h"

struct stance {
    const struct open_call *call; /* of the first rank */
    GPtrArray *members;           /* struct rank, ascending */
    GArray *ranks;                /* their numbers */
};

/* The struct stance of the ranks that `takes` accepts: the most common first, then by rank. */
GPtrArray *stances_of(const struct run *run, bool (*takes)(const struct rank *rank));

#endif
