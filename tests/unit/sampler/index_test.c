#include <stdlib.h>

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
    free(index.slots);
}
END_TEST

START_TEST(it_agrees_with_an_array_through_random_removals)
{
    enum {
        KEYS = 5000
    };
    static word values[KEYS];
    struct index index;
    ck_assert(index_init(&index));
    unsigned seed = 3, wrong = 0, count = 0;
    for (word step = 1; step < 200000; step++) {
        size_t n = rand_r(&seed) % KEYS;
        /* Scattered, so that keys collide. */
        struct index_key key = index_key(1, 0, hash_number(hash_number(0, n), n));
        wrong += index_get(&index, key) != values[n];
        count -= values[n] != 0;
        values[n] = rand_r(&seed) % 2 == 0 ? step : 0;
        count += values[n] != 0;
        if (values[n] != 0)
            index_put(&index, key, step);
        else
            index_remove(&index, key);
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(index.count, count);
    free(index.slots);
}
END_TEST

void add_index_tests(TCase *tests)
{
    tcase_add_test(tests, it_agrees_with_an_array_through_random_removals);
    tcase_add_test(tests, it_holds_what_was_put_and_stops_at_its_limit);
}
