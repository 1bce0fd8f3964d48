/* Runs every Check suite, or the one of unit_suites that the argument names. */
#include <check.h>
#include <stdlib.h>
#include <string.h>

#define COMPONENT(name) Suite *name##_suite(void);
#include "lists/unit_suites.h"
#undef COMPONENT

int main(int argc, char **argv)
{
    /* The limit only ends a test that hangs; a busy machine must not trip it. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);
    SRunner *runner = srunner_create(NULL);
#define COMPONENT(name)                                                                            \
    if (argc < 2 || strcmp(argv[1], #name) == 0)                                                   \
        srunner_add_suite(runner, name##_suite());
#include "lists/unit_suites.h"
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), ran = srunner_ntests_run(runner);
    srunner_free(runner);
    return failed == 0 && (ran > 0 || argc < 2) ? EXIT_SUCCESS : EXIT_FAILURE;
}
