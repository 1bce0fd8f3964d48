#include "sampler/mpi/freed.h"
#include "tests/unit/sampler/suites.h"

static struct freed_handles freed;

START_TEST(a_handle_freed_during_a_call_is_known_however_many_follow)
{
    static int first;
    void *meaning;
    uint64_t start = ticks_now();
    freed_add(&freed, 0x1000, &first);
    ck_assert(freed_since(&freed, 0x1000, start, &meaning));
    ck_assert_ptr_eq(meaning, &first);
    for (int i = 0; i < 10 * FREED_HANDLES; i++)
        freed_add(&freed, 0x2000, NULL);
    ck_assert(freed_since(&freed, 0x1000, start, &meaning));
    ck_assert_ptr_null(meaning);
    ck_assert(!freed_since(&freed, 0x3000, start, &meaning));
    ck_assert(!freed_since(&freed, 0x1000, ticks_now() + 1, &meaning));
}
END_TEST

void add_freed_tests(TCase *tests)
{
    tcase_add_test(tests, a_handle_freed_during_a_call_is_known_however_many_follow);
}
