/* `mpiprof list`: the caller's own jobs, newest first. */
#ifndef MPIPROF_SITE_LIST_H
#define MPIPROF_SITE_LIST_H

#include "aggregator/site/query.h"
#include "policies/policy.h"

/* As text, CSV or JSON. */
int list_jobs(const struct policy *policy, const struct job_query *query, GString *out,
              struct error *error);

#endif
