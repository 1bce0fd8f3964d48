/* Rules, locks and limits. */
#include "policies/rank_choice.h"
#include "tests/unit/policy_support.h"

static const char *const groups[] = {"users", "chem", NULL};
static const struct job_facts job = {.id = 42,
                                     .uid = 1001,
                                     .user = "ada",
                                     .groups = groups,
                                     .partition = "batch",
                                     .account = "proj-7",
                                     .qos = "normal",
                                     .name = "melt run",
                                     .executable = "/opt/bin/lmp",
                                     .nodes = 4,
                                     .tasks = 96};

static struct policy *policy_with(const char *lines)
{
    g_autofree char *text = g_strconcat("version: 1\n", lines, NULL);
    return policy_from_text(text);
}

static struct decision decide(const char *lines, const struct job_facts *facts, const char *spec)
{
    struct policy *policy = policy_with(lines);
    struct decision decision;
    ck_assert_int_eq(policy_decide(policy, facts, spec, &decision, NULL), 0);
    policy_destroy(policy);
    return decision;
}

static void assert_plan(const struct plan *plan, const char *expected)
{
    char text[SPEC_MAX_LENGTH];
    spec_describe(plan, text);
    ck_assert_str_eq(text, expected);
}

/* Each line is a condition that the job meets, and one that it does not. */
static const char *const conditions[][2] = {
    {"partition: [debug, 'bat*']", "partition: Batch"},
    {"account: 'PROJ-?'", "account: proj"},
    {"qos: normal", "qos: high"},
    {"user: ada", "user: bob"},
    {"user: 1001", "user: '100*'"},
    {"group: chem", "group: phys"},
    {"name: 'melt *'", "name: melt"},
    {"executable: lmp", "executable: 'opt*'"},
    {"executable: '/opt/*'", "executable: '/usr/*'"},
    {"min_nodes: 4", "min_nodes: 5"},
    {"max_nodes: 4", "max_nodes: 3"},
    {"min_tasks: 96", "min_tasks: 97"},
    {"max_tasks: 96", "max_tasks: 95"},
    {"qos: normal, user: ada", "qos: normal, user: bob"},
};

START_TEST(the_first_matching_rule_wins)
{
    g_autofree char *lines = g_strdup_printf(
        "rules: [{match: {%s}, use: ratio=1}, {match: {%s}, use: ratio=2}, {use: ratio=3}]",
        conditions[_i][1], conditions[_i][0]);
    struct decision decision = decide(lines, &job, NULL);
    ck_assert_uint_eq(decision.rule, 2);
    assert_plan(&decision.spec.plan, "ratio=2");
    ck_assert(!decision.spec.plan.requested);
}
END_TEST

START_TEST(users_and_groups_are_looked_up)
{
    const struct job_facts root = {.uid = 0, .gid = 0};
    ck_assert_uint_eq(
        decide("rules: [{match: {user: root, group: root}, use: full}]", &root, NULL).rule, 1);
    ck_assert_uint_eq(decide("rules: [{match: {group: 0}, use: full}]", &root, NULL).rule, 1);
    ck_assert_uint_eq(decide("rules: [{match: {group: none}, use: full}]", &root, NULL).rule, 0);
}
END_TEST

static const struct {
    const char *lines, *spec, *plan;
    bool overruled;
} outcomes[] = {
    {"", NULL, "off", false},
    {"", "", "adaptive", false},
    {"", "trace", "adaptive,trace", false},
    {"default: full,seed=job", NULL, "full,seed=42", false},
    {"default: full,hz=5", "off", "off", false},
    {"default: full,hz=5", "ratio=1", "ratio=1", false},
    {"default: full,hz=5", "trace", "full,trace,hz=5", false},
    {"default: full\nrules: [{use: off}]", NULL, "off", false},
    {"rules: [{use: off}]", "full", "full", false},
    {"rules: [{use: off, locked: true}]", "full", "off", true},
    {"rules: [{use: full, locked: true}]", "off", "full", true},
    {"rules: [{use: full, locked: true}]", "trace", "full", true},
    {"rules: [{use: full, locked: true}]", "full,dir=/x", "full", true},
    {"rules: [{use: full, locked: true}]", "nomail", "full", false},
    {"rules: [{use: full, fraction: 0}]", NULL, "off", false},
    {"rules: [{use: full, fraction: 0}]", "", "adaptive", false},
    {"limits: {max_hz: 9, max_backtrace_depth: 3}", "hz=999,backtrace", "adaptive,backtrace=3,hz=9",
     false},
};

START_TEST(the_user_is_heard_unless_a_rule_is_locked)
{
    struct decision decision = decide(outcomes[_i].lines, &job, outcomes[_i].spec);
    assert_plan(&decision.spec.plan, outcomes[_i].plan);
    ck_assert(decision.overruled == outcomes[_i].overruled);
    ck_assert_str_eq(decision.spec.dir, "");
    ck_assert(decision.spec.mail ==
              (g_strcmp0(outcomes[_i].spec, "nomail") == 0 ? SPEC_MAIL_NO : SPEC_MAIL_UNSAID));
}
END_TEST

START_TEST(no_rule_applies_outside_slurm)
{
    struct decision decision =
        decide("rules: [{use: off, locked: true}]\nlimits: {max_sampled_ranks: 5}", NULL, "full");
    ck_assert(decision.spec.plan.requested);
    ck_assert_uint_eq(rank_choice_count(&decision.spec.plan, 100), 5);
}
END_TEST

START_TEST(a_fraction_holds_for_any_stride_of_ids)
{
    struct policy *policy = policy_with("rules: [{use: full, fraction: 25%}]");
    struct job_facts facts = job;
    struct decision decision;
    int profiled = 0;
    for (int i = 0; i < 10000; i++) {
        facts.id = 1000 + (uint64_t)i * _i;
        policy_decide(policy, &facts, NULL, &decision, NULL);
        profiled += decision.spec.plan.mode == PLAN_FULL;
    }
    ck_assert_int_lt(abs(profiled - 2500), 175);
    policy_destroy(policy);
}
END_TEST

START_TEST(a_site_has_its_own_curve_and_ranks)
{
    struct plan plan =
        decide("always_sample: last\nadaptive: {factor: 0.5, min: 20, max: 100, tiers:"
               " [{up_to: 8, sample: all}, {up_to: 100, sample: 10%},"
               " {up_to: 200, sample: 7}]}",
               &job, "")
            .spec.plan;
    static const uint32_t expected[][2] = {{8, 8},    {9, 1},      {100, 10},    {101, 7},
                                           {201, 20}, {10001, 51}, {999999, 100}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        ck_assert_uint_eq(rank_choice_planned(&plan, expected[i][0]), expected[i][1]);
        ck_assert(rank_choice_includes(&plan, expected[i][0] - 1, expected[i][0]));
    }
}
END_TEST

START_TEST(rules_on_executables_reach_what_a_script_starts)
{
    static const char excluding[] =
        "default: full\nrules: [{match: {executable: 'vasp*'}, use: off}]";
    struct job_facts script = job;
    script.executable = NULL;
    struct plan plan = decide(excluding, &script, NULL).spec.plan;
    ck_assert(plan.mode == PLAN_FULL && plan_covers(&plan, "/vasp/lmp"));
    ck_assert(!plan_covers(&plan, "/opt/vasp_std"));
    plan = decide(excluding, &job, NULL).spec.plan;
    ck_assert(!plan_covers(&plan, "/opt/vasp_std"));
    plan = decide(excluding, &script, "full").spec.plan;
    ck_assert(plan_covers(&plan, "/opt/vasp_std"));

    plan = decide("rules: [{match: {executable: lmp}, use: ratio=5}]", &script, NULL).spec.plan;
    assert_plan(&plan, "ratio=5");
    ck_assert(plan_covers(&plan, "/opt/lmp") && !plan_covers(&plan, "/opt/other"));
}
END_TEST

START_TEST(a_node_restores_limits_and_locks_on_users)
{
    struct policy *policy = policy_with(
        "limits: {max_sampled_ranks: 3, max_trace_per_rank: 1M, max_hz: 10}\nlog: /l/%u-%j\n"
        "rules: [{match: {user: bob}, use: off, locked: true},"
        " {match: {user: ada, qos: x}, use: full}, {use: off, locked: true}]");
    struct plan plan;
    plan_parse("full:hz=9999:uncore=1:always=0-999:max_trace=99999999:log=/etc/x", &plan, NULL);
    policy_enforce(policy, &job, &plan);
    ck_assert_uint_eq(rank_choice_count(&plan, 100), 3);
    ck_assert(plan.max_trace_per_rank == 1 << 20 && plan.cpu_samples_hz == 10 && !plan.uncore);
    ck_assert_str_eq(plan.log_path, "/l/ada-42");
    policy_enforce(policy, &(struct job_facts){.user = "bob"}, &plan);
    ck_assert_int_eq(plan.mode, PLAN_OFF);
    ck_assert(policy_needs_job_record(policy) && policy_profiles_unasked(policy));
    policy_destroy(policy);
}
END_TEST

START_TEST(a_node_leaves_an_honest_plan_as_it_is)
{
    struct policy *policy = policy_with(outcomes[_i].lines);
    struct plan plan = decide(outcomes[_i].lines, &job, outcomes[_i].spec).spec.plan;
    g_autofree char *before = plan_as_text(&plan);
    policy_enforce(policy, &job, &plan);
    g_autofree char *after = plan_as_text(&plan);
    ck_assert_str_eq(before, after);
    policy_destroy(policy);
}
END_TEST

START_TEST(addresses_outside_the_sites_domains_are_refused)
{
    struct policy *policy = policy_with("mail: {domains: ['@site.org', '*.site.org']}");
    struct error error;
    ck_assert_int_eq(policy_check_spec(policy, "mail=a@SITE.org", NULL), 0);
    ck_assert_int_eq(policy_check_spec(policy, "mail=a@hpc.site.org", NULL), 0);
    ck_assert_int_eq(policy_check_spec(policy, "mail=a@site.org.example", NULL), -1);
    ck_assert_int_eq(policy_check_spec(policy, "mail=a@offsite.org", &error), -1);
    assert_contains(error.text, "only to site.org, *.site.org");
    ck_assert(!policy_needs_job_record(policy) && !policy_profiles_unasked(policy));
    policy_destroy(policy);
}
END_TEST

Suite *decide_suite(void);
Suite *decide_suite(void)
{
    Suite *suite = suite_create("decide");
    TCase *tests = tcase_create("decide");
    tcase_add_loop_test(tests, the_first_matching_rule_wins, 0, G_N_ELEMENTS(conditions));
    tcase_add_test(tests, users_and_groups_are_looked_up);
    tcase_add_loop_test(tests, the_user_is_heard_unless_a_rule_is_locked, 0,
                        G_N_ELEMENTS(outcomes));
    tcase_add_test(tests, no_rule_applies_outside_slurm);
    tcase_add_loop_test(tests, a_fraction_holds_for_any_stride_of_ids, 1, 5);
    tcase_add_test(tests, a_site_has_its_own_curve_and_ranks);
    tcase_add_test(tests, rules_on_executables_reach_what_a_script_starts);
    tcase_add_test(tests, a_node_restores_limits_and_locks_on_users);
    tcase_add_loop_test(tests, a_node_leaves_an_honest_plan_as_it_is, 0, G_N_ELEMENTS(outcomes));
    tcase_add_test(tests, addresses_outside_the_sites_domains_are_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
