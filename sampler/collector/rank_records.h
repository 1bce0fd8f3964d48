/* Turns the file of an ended rank, and what the collector saw of it, into bundle records. */
#ifndef MPIPROF_RANK_RECORDS_H
#define MPIPROF_RANK_RECORDS_H

#include "sampler/collector/probe.h"

/* Writes all but the probes' records. */
void rank_records_write(const struct probe_node *node, struct rank_view *rank,
                        struct bundle_writer *writer);

#endif
