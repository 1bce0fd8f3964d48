#ifndef SAMPLER_SUITES_H
#define SAMPLER_SUITES_H

#include <check.h>

void add_arena_tests(TCase *tests);
void add_counting_tests(TCase *tests);
void add_error_handlers_tests(TCase *tests);
void add_freed_tests(TCase *tests);
void add_index_tests(TCase *tests);
void add_launcher_tests(TCase *tests);
void add_requests_tests(TCase *tests);
void add_ring_tests(TCase *tests);
void add_unwind_tests(TCase *tests);

/* Makes a rank file of at most `max_bytes` that vanishes with the process. */
void make_test_arena(size_t max_bytes);

#endif
