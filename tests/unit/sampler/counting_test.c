#include <stdlib.h>

#include "sampler/mpi/polls.h"
#include "tests/unit/sampler/suites.h"

START_TEST(sizes_fall_in_the_bins_of_their_bit_lengths)
{
    uint64_t bins[SIZE_BINS] = {0}, expected[SIZE_BINS] = {0};
    struct site site = {.sizes = bins, .last_bin = {.count = bins, .width = 1}};
    unsigned seed = 3;
    for (int i = 0, bits = 0; i < 20000; i++) {
        /* Often beside the last size, and on either side of a bin's edge. */
        bits = rand_r(&seed) % 3 == 0 ? rand_r(&seed) % 64 : bits;
        uint64_t bytes = (1ULL << bits) + rand_r(&seed) % 3 - 1;
        int length = 0;
        while (length < SIZE_BINS - 1 && bytes >> length != 0)
            length++;
        expected[length]++;
        site_count_size(&site, bytes);
    }
    ck_assert_mem_eq(bins, expected, sizeof bins);
}
END_TEST

/* The estimate and its interval rest on this. The limits are five standard errors. */
START_TEST(each_poll_has_the_same_chance_of_being_timed)
{
    enum {
        DRAWS = 200000
    };
    uint64_t random = 12345, reached[3] = {0}, drawn[3] = {0}, polls = 0;
    const uint32_t places[] = {0, 63, 64};
    for (int i = 0; i < DRAWS; i++) {
        uint32_t passed = polls_until_sample(&random);
        polls += passed + 1;
        for (int j = 0; j < 3; j++) {
            reached[j] += passed >= places[j];
            drawn[j] += passed == places[j];
        }
    }
    ck_assert_double_eq_tol((double)polls / DRAWS, POLL_STRIDE, 0.72);
    for (int j = 0; j < 3; j++)
        ck_assert_double_eq_tol((double)drawn[j] / (double)reached[j], 1.0 / POLL_STRIDE, 0.0023);
}
END_TEST

void add_counting_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_fall_in_the_bins_of_their_bit_lengths);
    tcase_add_test(tests, each_poll_has_the_same_chance_of_being_timed);
}
