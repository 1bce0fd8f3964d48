/* The sampler's unit tests. Each runs in a process of its own, so each has fresh tables. */
#include <stdlib.h>

#include "tests/unit/sampler/suites.h"

int main(void)
{
    TCase *tests = tcase_create("sampler");
    tcase_set_timeout(tests, 300);
    add_arena_tests(tests);
    add_counting_tests(tests);
    add_error_handlers_tests(tests);
    add_freed_tests(tests);
    add_index_tests(tests);
    add_launcher_tests(tests);
    add_requests_tests(tests);
    add_ring_tests(tests);
    add_unwind_tests(tests);
    Suite *suite = suite_create("sampler");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
