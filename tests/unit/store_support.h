/* What the tests of the store and the plugin share. */
#ifndef MPIPROF_TESTS_STORE_SUPPORT_H
#define MPIPROF_TESTS_STORE_SUPPORT_H

#include "common/results.h"
#include "tests/unit/policy_support.h"

/* A test case in which store_top is a fresh folder. */
extern char *store_top;
TCase *store_case(const char *name);

/* The path of a name under store_top. It lasts as long as the test. */
const char *store_path(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A policy whose store is store_top, with further lines. */
struct policy *store_policy(const char *more);

/* Makes the folders above the file too. */
void store_put(const char *path, const char *text);

/* Runs work(i) in `count` processes at once, and returns the sum of their exit codes. */
int store_race(int count, int (*work)(int i));

#endif
