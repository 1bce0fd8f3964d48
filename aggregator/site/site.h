/* `mpiprof site`: the overview of all jobs that the caller may read. */
#ifndef MPIPROF_SITE_SITE_H
#define MPIPROF_SITE_SITE_H

#include "aggregator/site/query.h"
#include "policies/policy.h"

/* A caller that is root is no longer root afterwards: it gives that up before it parses anything.
 */
int site_overview(const struct policy *policy, const struct job_query *query, GString *out,
                  struct error *error);

#endif
