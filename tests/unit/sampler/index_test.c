#include "sampler/preload/index.h"
#include "tests/unit/sampler/suites.h"

static struct index_key nth_key(uint64_t n)
{
    return index_key(1 + n % 3, 0x7f0000000000 + n / 3 * 64, n % 5 << 32);
}

START_TEST(it_holds_what_was_put_and_stops_at_its_limit)
{
    struct index index;
    ck_assert(index_init(&index));
    uint64_t count = 0, wrong = 0;
    while (index_put(&index, nth_key(count), count + 1))
        count++;
    ck_assert_uint_eq(count, 1 << 17);
    for (uint64_t n = 0; n < count + 1000; n++)
        wrong += index_get(&index, nth_key(n)) != (n < count ? n + 1 : 0);
    ck_assert_uint_eq(wrong, 0);
    ck_assert(index_put(&index, nth_key(7), 99));
    ck_assert_uint_eq(index_get(&index, nth_key(7)), 99);
}
END_TEST

void add_index_tests(TCase *tests)
{
    tcase_add_test(tests, it_holds_what_was_put_and_stops_at_its_limit);
}
