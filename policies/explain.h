/* What `mpiprof policy` prints. */
#ifndef MPIPROF_EXPLAIN_H
#define MPIPROF_EXPLAIN_H

#include <stdio.h>

#include "policies/policy.h"

/* Every setting, as it was understood. */
void explain_policy(const struct policy *policy, FILE *out);

/* Why each rule did or did not match, and the plan. The arguments are policy_decide()'s. */
int explain_decision(const struct policy *policy, const struct job_facts *job,
                     const char *user_spec, FILE *out, struct error *error);

/* The sampled ranks, one a line. */
void explain_ranks(const struct plan *plan, uint32_t ranks, FILE *out);

#endif
