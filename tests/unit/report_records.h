/* Builds node n1's bundle record by record, in the folder of report_fixture.h. */
#ifndef MPIPROF_REPORT_RECORDS_H
#define MPIPROF_REPORT_RECORDS_H

#include "tests/unit/report_fixture.h"

#define NS(seconds) ((uint64_t)((seconds)*1e9))

extern const struct bundle_module made_program;

/* A finished rank that starts at `start` and runs for 10 seconds. */
struct bundle_rank rank_record(int32_t rank, int32_t size, double start, uint32_t flags);

struct bundle_rank without_mpi(struct bundle_rank record, const char *executable, double seconds);

void add_record(const struct bundle_type *type, const void *record);

void add_rank(struct bundle_rank record);

const struct call_info *call_named(const char *name);

/* The rank made this one call 100 times. Of `looks` looks over 10 s, `share` found it there. */
void add_call(const char *name, uint64_t looks, double share);

struct bundle_site site_record(const char *name, double seconds);

void add_site(struct bundle_site site);

char *fixture_bundle_path(const char *node);

json_t *report_of_records(void);

json_t *run_of_records(void);

#endif
