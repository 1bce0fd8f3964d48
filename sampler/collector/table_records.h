/* Turns the tables of a rank file into bundle records: regions to communicators. */
#ifndef MPIPROF_TABLE_RECORDS_H
#define MPIPROF_TABLE_RECORDS_H

#include "common/bundle.h"
#include "sampler/collector/looks.h"

/* Regions and calls that are still open are closed at the instant `until_at`. */
void table_records_write(struct rank_view *rank, const struct looks *looks, uint64_t until_at,
                         struct bundle_writer *writer);

/* The time in all calls that have returned, of all threads. */
uint64_t table_records_timed_ns(const struct rank_view *rank);

#endif
