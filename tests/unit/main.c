/* Runs every Check suite. CK_RUN_SUITE=NAME runs one. */
#include <check.h>
#include <stdlib.h>

#define COMPONENT(name) Suite *name##_suite(void);
#include "lists/unit_suites.h"
#undef COMPONENT

int main(void)
{
    /* The limit only ends a test that hangs; a busy machine must not trip it. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);
    SRunner *runner = srunner_create(NULL);
#define COMPONENT(name) srunner_add_suite(runner, name##_suite());
#include "lists/unit_suites.h"
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
