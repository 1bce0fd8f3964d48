/* SPECs, the plans that they make, and LD_PRELOAD. */
#include "policies/preload.h"
#include "tests/unit/policy_support.h"

#define EVERY_WORD                                                                                 \
    "ranks=0+17+100-131,seed=9,trace=2h+30s,backtrace=7,echo=stdout,hz=250,counters=flops"

static struct profile profile_items[] = {
    {"deep", "full,trace,backtrace"}, {"deeper", "deep,hz=999"}, {"loop", "loop"}};
static const struct profile_list profiles = {profile_items, G_N_ELEMENTS(profile_items)};

static const char *const good[][2] = {
    {EVERY_WORD, EVERY_WORD},
    {"", "adaptive"},
    {" FULL , Trace,", "full,trace"},
    {"ratio=12.50%", "ratio=12.5"},
    {"ratio=.5", "ratio=0.5"},
    {"ranks=7+3-5+6+1,ranks=9", "ranks=1+3-7+9"},
    {"backtrace,echo,hz=0,counters=OFF", "adaptive,backtrace=20,echo,hz=0,counters=off"},
    {"trace=0+1.5", "adaptive,trace=0+1500ms"},
    {"trace=1h30m+0:01:00", "adaptive,trace=90min+1min"},
    {"seed=-1", "adaptive,seed=18446744073709551615"},
    {"off,trace", "off"},
    {"ratio=5,backtrace=3,deep", "ratio=5,trace,backtrace=3"},
    {"DEEPER", "full,trace,backtrace=20,hz=999"},
};

START_TEST(good_specs_mean_what_they_say)
{
    struct spec spec;
    char text[SPEC_MAX_LENGTH];
    spec_init(&spec, NULL);
    ck_assert_int_eq(spec_parse(good[_i][0], &profiles, &spec, NULL), 0);
    spec_describe(&spec.plan, text);
    ck_assert_str_eq(text, good[_i][1]);
}
END_TEST

START_TEST(mail_and_folder_are_kept)
{
    struct spec spec;
    spec_init(&spec, NULL);
    ck_assert_int_eq(spec_parse("mail=a.b+c@x.org,dir=my runs/a=1,seed=job", NULL, &spec, NULL), 0);
    ck_assert(spec.mail == SPEC_MAIL_YES && spec.seed_is_job && !spec.mode_given);
    ck_assert_str_eq(spec.mail_address, "a.b+c@x.org");
    ck_assert_str_eq(spec.dir, "my runs/a=1");
    ck_assert_int_eq(spec_parse("nomail", NULL, &spec, NULL), 0);
    ck_assert_int_eq(spec.mail, SPEC_MAIL_NO);
}
END_TEST

static const char *const bad[][2] = {
    {"adaptiv", "did you mean 'adaptive'"},
    {"dep", "did you mean 'deep'"},
    {"pmix", "srun's --mpi"},
    {"full,off", "contradict"},
    {"full=1", "takes no value"},
    {"deep=1", "takes no value"},
    {"loop", "refers to itself"},
    {"ratio", "lacks its value"},
    {"ratio=", "lacks its value"},
    {"ratio=100.1", "0 to 100"},
    {"ratio=-1", "0 to 100"},
    {"ratio=nan", "0 to 100"},
    {"ratio=2,5", "no comma"},
    {"ranks=5-3", "backwards"},
    {"ranks=1+", "numbers"},
    {"ranks=4294967296", "numbers"},
    {"seed=18446744073709551616", "64-bit"},
    {"trace=5s", "START+LENGTH"},
    {"trace=5s+0", "empty"},
    {"trace=5parsecs+1s", "not a time"},
    {"trace=1h30+1s", "not a time"},
    {"trace=999y+1s", "not a time"},
    {"backtrace=129", "0 to 128"},
    {"hz=1.000", "whole number"},
    {"echo=file", "stderr or stdout"},
    {"counters=../x", "name of a set"},
    {"mail=-oQ/tmp", "plain address"},
    {"mail=a@b\nBcc: c@d", "plain address"},
    {"mail=a%evil.org@site.org", "plain address"},
    {"dir=~/x", "$HOME"},
};

START_TEST(bad_specs_get_the_reason_and_the_valid_words)
{
    struct spec spec;
    struct error error;
    spec_init(&spec, NULL);
    ck_assert_int_eq(spec_parse(bad[_i][0], &profiles, &spec, &error), -1);
    assert_contains(error.text, bad[_i][1]);
    assert_contains(error.text, "Valid words: full, ratio=P, adaptive");
    assert_contains(error.text, "profiles: deep");
}
END_TEST

START_TEST(the_largest_plan_fits_and_is_plain)
{
    struct plan plan = plan_from_spec(EVERY_WORD);
    plan.named.count = plan.always.count = RANK_LIST_MAX_RANGES;
    for (uint32_t i = 0; i < RANK_LIST_MAX_RANGES; i++)
        plan.named.ranges[i] = plan.always.ranges[i] =
            (struct rank_range){2000000000 + 4 * i, 2000000001 + 4 * i};
    plan.adaptive.tiers.count = PLAN_MAX_TIERS;
    for (int i = 0; i < PLAN_MAX_TIERS; i++)
        plan.adaptive.tiers.tiers[i] = (struct tier){RANK_MAX, RANK_MAX, SHARE_WHOLE};
    memset(plan.executables, '*', sizeof plan.executables - 1);
    memset(plan.log_path, '\n', sizeof plan.log_path - 1);
    memset(plan.collector_cores, ':', sizeof plan.collector_cores - 1);
    g_autofree char *text = plan_as_text(&plan);
    ck_assert(g_regex_match_simple("^[-+%=:_./[:alnum:]]*$", text, 0, 0));
    struct plan read;
    ck_assert_int_eq(plan_parse(text, &read, NULL), 0);
    ck_assert_mem_eq(&read, &plan, sizeof plan);
    ck_assert_int_eq(plan_format(&plan, text, strlen(text)), -1);
    ck_assert_int_eq(rank_list_add(&plan.named, "5", NULL), -1);
}
END_TEST

START_TEST(a_stored_plan_is_still_read)
{
    struct plan plan;
    ck_assert_int_eq(plan_parse("ratio:requested=1:ratio=1250000000000000000:factor=8000:max=2048:"
                                "always=0+5-6:seeded=1:seed=7:trace=1:hz=0:looks=100:cores=0%2C1:"
                                "log_level=1:max_trace=268435456:max_scratch=536870912",
                                &plan, NULL),
                     0);
    char text[SPEC_MAX_LENGTH];
    spec_describe(&plan, text);
    ck_assert_str_eq(text, "ratio=12.5,seed=7,trace");
    ck_assert_str_eq(plan.collector_cores, "0,1");
    ck_assert(plan.requested && plan.cpu_samples_hz == 0 && plan.always.count == 2);
    static const char *const damaged[] = {"",          "fuller",        "full:",      "full:new=1",
                                          "full:hz=x", "full:hz=10001", "full:log=%4"};
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++)
        ck_assert_msg(plan_parse(damaged[i], &plan, NULL) == -1, "'%s' was read", damaged[i]);
}
END_TEST

START_TEST(mutated_specs_are_refused_or_mean_something)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = mutated(good[round % G_N_ELEMENTS(good)][0], random);
        struct spec spec;
        char described[SPEC_MAX_LENGTH], again[SPEC_MAX_LENGTH];
        spec_init(&spec, NULL);
        if (spec_parse(text->str, &profiles, &spec, NULL) != 0)
            continue;
        accepted++;
        g_free(plan_as_text(&spec.plan));
        spec_describe(&spec.plan, described);
        struct plan plan = plan_from_spec(described);
        spec_describe(&plan, again);
        ck_assert_str_eq(described, again);
    }
    ck_assert(accepted > 1000 && accepted < 19000);
}
END_TEST

START_TEST(mutated_plans_are_refused_or_read_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct plan plan = plan_from_spec(EVERY_WORD);
    plan.adaptive.tiers = (struct tier_list){2, {{64, 0, SHARE_WHOLE}, {999, 10, 0}}};
    g_strlcpy(plan.executables, "-gdb*\n+/opt/*\n", sizeof plan.executables);
    g_autofree char *whole = plan_as_text(&plan);
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = mutated(whole, random);
        if (plan_parse(text->str, &plan, NULL) != 0)
            continue;
        accepted++;
        plan_covers(&plan, "/bin/app");
        g_free(plan_as_text(&plan));
    }
    ck_assert(accepted > 100 && accepted < 19000);
}
END_TEST

START_TEST(preloading_twice_changes_nothing_and_keeps_the_users)
{
    static const char sampler[] = "/new/libmpiprof.so";
    g_autofree char *alone = preload_prepend(sampler, NULL, NULL);
    g_autofree char *once =
        preload_prepend(sampler, " a.so /old/libmpiprof.so::xlibmpiprof.so", NULL);
    g_autofree char *twice = preload_prepend(sampler, once, NULL);
    g_autofree char *removed = preload_remove(sampler, twice, NULL);
    ck_assert_str_eq(alone, sampler);
    ck_assert_str_eq(once, "/new/libmpiprof.so:a.so:xlibmpiprof.so");
    ck_assert_str_eq(twice, once);
    ck_assert_str_eq(removed, "a.so:xlibmpiprof.so");
    struct error error;
    g_autofree char *refused = preload_prepend("/my tools/libmpiprof.so", NULL, &error);
    ck_assert_ptr_null(refused);
    assert_contains(error.text, "space");
}
END_TEST

Suite *spec_suite(void);
Suite *spec_suite(void)
{
    Suite *suite = suite_create("spec");
    TCase *tests = tcase_create("spec");
    tcase_add_loop_test(tests, good_specs_mean_what_they_say, 0, G_N_ELEMENTS(good));
    tcase_add_test(tests, mail_and_folder_are_kept);
    tcase_add_loop_test(tests, bad_specs_get_the_reason_and_the_valid_words, 0, G_N_ELEMENTS(bad));
    tcase_add_test(tests, the_largest_plan_fits_and_is_plain);
    tcase_add_test(tests, a_stored_plan_is_still_read);
    tcase_add_test(tests, mutated_specs_are_refused_or_mean_something);
    tcase_add_test(tests, mutated_plans_are_refused_or_read_back);
    tcase_add_test(tests, preloading_twice_changes_nothing_and_keeps_the_users);
    suite_add_tcase(suite, tests);
    return suite;
}
