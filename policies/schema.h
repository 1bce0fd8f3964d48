/* The keys of a policy file. */
#ifndef MPIPROF_SCHEMA_H
#define MPIPROF_SCHEMA_H

#include "policies/keys.h"

#define POLICY_VERSION 1
#define POLICY_MAX_RULES 1000
#define POLICY_MAX_ALWAYS_SAMPLED 4096

/* The whole file, read into a struct policy. */
extern const struct key policy_schema;

#endif
