#include <math.h>

#include "policies/rank_choice.h"
#include "tests/unit/policy_support.h"

static uint32_t count_by_asking(const struct plan *plan, uint32_t ranks)
{
    struct rank_choice choice;
    rank_choice_prepare(&choice, plan, ranks);
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < ranks; rank++)
        count += rank_choice_prepared_reason(&choice, rank) != RANK_NOT_CHOSEN;
    return count;
}

static const struct {
    const char *spec;
    uint32_t ranks, expected;
} counts[] = {
    {"adaptive", 1, 1},
    {"adaptive", 64, 64},
    {"adaptive", 96, 79},
    {"adaptive", 1024, 256},
    {"adaptive", 1025, 257},
    {"adaptive,trace", 65536, 2048},
    {"adaptive,seed=3", 3000000, 2048},
    {"full", 1000000, 1000000},
    {"off", 10, 0},
    {"ratio=0", 10, 0},
    {"ratio=100", 10, 10},
    {"ratio=7", 100, 7}, /* 100 x 0.07 is above 7 in floating point */
    {"ratio=1.1", 3000, 33},
    {"ratio=0.00000000000000001", 1000, 1},
    {"ratio=33.333333333333336", 3, 2},
    {"ratio=33.33", 3, 1},
    {"ratio=99.9999", 2000000, 1999998},
    {"ranks=0+17+100-131+17", 110, 12},
};

START_TEST(counts_are_exact)
{
    struct plan plan = plan_from_spec(counts[_i].spec);
    ck_assert_uint_eq(rank_choice_count(&plan, counts[_i].ranks), counts[_i].expected);
    ck_assert_uint_eq(count_by_asking(&plan, counts[_i].ranks), counts[_i].expected);
}
END_TEST

START_TEST(any_plan_chooses_as_many_as_it_counts)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        uint32_t ranks = round < 600 ? round / 3 + 1 : g_rand_int_range(random, 1, 1500);
        uint32_t permille = g_rand_int_range(random, 0, 1001);
        g_autofree char *spec =
            g_strdup_printf("ratio=%u.%u%s%s", permille / 10, permille % 10,
                            g_rand_boolean(random) ? ",trace" : "", round % 2 ? ",seed=5" : "");
        struct plan plan = plan_from_spec(spec);
        uint32_t expected = (ranks * permille + 999) / 1000;
        ck_assert_msg(count_by_asking(&plan, ranks) == expected, "%s of %u", spec, ranks);
        ck_assert(plan.seeded || expected == 0 || rank_choice_includes(&plan, 0, ranks));

        plan.max_sampled_ranks = g_rand_int_range(random, 1, 1000);
        plan.always_last = true;
        rank_list_add(&plan.always, "3-9+500", NULL);
        ck_assert_uint_eq(rank_choice_planned(&plan, ranks), MIN(expected, plan.max_sampled_ranks));
        ck_assert_uint_eq(count_by_asking(&plan, ranks), rank_choice_count(&plan, ranks));
    }
}
END_TEST

START_TEST(the_curve_is_exact_at_every_size)
{
    struct plan plan = plan_from_spec("adaptive");
    plan.adaptive.max = RANK_MAX;
    for (uint64_t ranks = 65; ranks <= RANK_MAX; ranks += ranks < 70000 ? 1 : ranks / 1000) {
        uint64_t count = rank_choice_planned(&plan, ranks);
        if (count * count < 64 * ranks || (count - 1) * (count - 1) >= 64 * ranks)
            ck_abort_msg("%lu of %lu", count, ranks);
    }
}
END_TEST

/* Stored plans are read again later, and nodes of other CPU types must agree. */
START_TEST(the_choice_never_changes)
{
    static const char *const specs[] = {"ratio=20", "ratio=20,seed=7", "ratio=30,trace"};
    g_autoptr(GString) chosen = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
        struct plan plan = plan_from_spec(specs[i]);
        for (uint32_t rank = 0; rank < 32; rank++)
            g_string_append_c(chosen, rank_choice_includes(&plan, rank, 32) ? 'x' : '.');
        g_string_append_c(chosen, ' ');
    }
    ck_assert_str_eq(chosen->str, "x.....x.....x.x....x.....x.x.... "
                                  "..x..x...x.....x......x.x.....x. "
                                  "xxx..............xxxx.xx.......x ");
}
END_TEST

START_TEST(it_spreads_over_nodes_and_places_in_a_node)
{
    static const uint32_t per_node[] = {24, 32, 48, 64, 96, 128};
    const uint32_t nodes = 256, size = per_node[_i % 6], ranks = nodes * size;
    static const char *const specs[] = {"adaptive", "ratio=40", "ratio=66.666"};
    struct plan plan = plan_from_spec(specs[_i / 6]);
    uint32_t on_node[256] = {0}, at_place[128] = {0}, count = rank_choice_count(&plan, ranks);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        bool chosen = rank_choice_includes(&plan, rank, ranks);
        on_node[rank / size] += chosen;
        at_place[rank % size] += chosen;
    }
    for (uint32_t node = 0; node < nodes; node++)
        ck_assert(on_node[node] > 0 && fabs(on_node[node] - (double)count / nodes) <= 3);
    double share = (double)count / ranks, chi_square = 0;
    for (uint32_t place = 0; place < size; place++)
        chi_square += pow(at_place[place] - nodes * share, 2) / (nodes * share * (1 - share));
    ck_assert_double_lt(chi_square, size + 5 * sqrt(2.0 * size));
}
END_TEST

START_TEST(with_a_seed_every_rank_is_equally_likely)
{
    enum {
        RANKS = 23,
        SEEDS = 20000
    };
    struct plan plan = plan_from_spec(_i == 0 ? "ratio=30,seed=0" : "ratio=30,seed=0,trace");
    uint32_t times[RANKS] = {0};
    for (plan.seed = 0; plan.seed < SEEDS; plan.seed++) {
        for (uint32_t rank = 0; rank < RANKS; rank++)
            times[rank] += rank_choice_reason(&plan, rank, RANKS) == RANK_DRAWN;
    }
    double share = 7.0 / RANKS;
    for (uint32_t rank = 0; rank < RANKS; rank++)
        ck_assert_double_eq_tol(times[rank], SEEDS * share, 4 * sqrt(SEEDS * share * (1 - share)));
}
END_TEST

START_TEST(traced_ranks_are_neighbours)
{
    struct plan plan = plan_from_spec("adaptive,trace");
    uint32_t with_next = 0, in_block[16] = {0};
    for (uint32_t rank = 0; rank < 1024; rank++) {
        if (!rank_choice_includes(&plan, rank, 1024))
            continue;
        with_next += rank_choice_includes(&plan, rank + 1, 1024);
        ck_assert_uint_lt(rank_choice_block(&plan, rank, 1024), 16);
        in_block[rank_choice_block(&plan, rank, 1024)]++;
    }
    ck_assert_uint_ge(with_next, 256 - 2 * 16);
    for (int block = 0; block < 16; block++)
        ck_assert_uint_eq(in_block[block], 16);
}
END_TEST

START_TEST(reasons_tell_the_sample_from_the_rest)
{
    struct plan plan = plan_from_spec("ratio=10");
    ck_assert_int_eq(rank_choice_reason(&plan, 0, 100), RANK_FIRST);
    ck_assert_int_eq(rank_choice_reason(&plan, 100, 100), RANK_NOT_CHOSEN);
    plan = plan_from_spec("adaptive,trace");
    for (uint32_t rank = 0; rank < 1024; rank++)
        ck_assert_int_eq(rank_choice_reason(&plan, rank, 1024) == RANK_FIRST, rank < 16);
    plan = plan_from_spec("ranks=5-9");
    plan.max_sampled_ranks = 2;
    plan.always_last = true;
    ck_assert_int_eq(rank_choice_reason(&plan, 6, 100), RANK_NAMED);
    ck_assert_int_eq(rank_choice_reason(&plan, 7, 100), RANK_NOT_CHOSEN);
    ck_assert_int_eq(rank_choice_reason(&plan, 99, 100), RANK_ALWAYS);
    plan.mode = PLAN_OFF;
    ck_assert(!rank_choice_includes(&plan, 99, 100));
}
END_TEST

Suite *rank_choice_suite(void);
Suite *rank_choice_suite(void)
{
    Suite *suite = suite_create("rank_choice");
    TCase *tests = tcase_create("rank_choice");
    tcase_add_loop_test(tests, counts_are_exact, 0, G_N_ELEMENTS(counts));
    tcase_add_test(tests, any_plan_chooses_as_many_as_it_counts);
    tcase_add_test(tests, the_curve_is_exact_at_every_size);
    tcase_add_test(tests, the_choice_never_changes);
    tcase_add_loop_test(tests, it_spreads_over_nodes_and_places_in_a_node, 0, 18);
    tcase_add_loop_test(tests, with_a_seed_every_rank_is_equally_likely, 0, 2);
    tcase_add_test(tests, traced_ranks_are_neighbours);
    tcase_add_test(tests, reasons_tell_the_sample_from_the_rest);
    suite_add_tcase(suite, tests);
    return suite;
}
