/* What the tests of plans, SPECs, policies and rank choice share. */
#ifndef MPIPROF_TESTS_POLICY_SUPPORT_H
#define MPIPROF_TESTS_POLICY_SUPPORT_H

#include <check.h>
#include <glib.h>

#include "policies/policy.h"

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "'%s' lacks '%s'", text, part)

/* These fail the test on an error. */
struct plan plan_from_spec(const char *text);
struct policy *policy_from_text(const char *text);

/* The plan as plan_format() writes it, after checking that it reads back the same. */
char *plan_as_text(const struct plan *plan);

/* `text` after a few random cuts, copies and changes of bytes. */
GString *mutated(const char *text, GRand *random);

#endif
