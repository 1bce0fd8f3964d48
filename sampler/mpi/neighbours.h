/* The hooks of calls.table for neighbourhood collectives. */
#ifndef MPIPROF_NEIGHBOURS_H
#define MPIPROF_NEIGHBOURS_H

#include "sampler/mpi/collectives.h"

void on_neighbour_gather(struct call *call, const struct buffer *send,
                         const struct buffer *receive);
void on_neighbour_exchange(struct call *call, const struct buffer *send,
                           const struct buffer *receive);

#endif
