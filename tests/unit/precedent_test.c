#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spank-plugin/verdict.h"
#include "tests/unit/store_support.h"

Suite *precedent_suite(void);

static const struct job_kind small = {.partition = "a", .nodes = 1};

static const char *table_path(void)
{
    return store_path("mpiprof-precedents.%u", (unsigned)geteuid());
}

static struct policy *write_policy(const char *lines)
{
    g_autofree char *text = g_strconcat("version: 1\n", lines, NULL);
    FILE *file = fopen(store_path("policy"), "we");
    ck_assert(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
    struct policy *policy = policy_load(store_path("policy"), NULL);
    ck_assert_msg(policy != NULL, "%s", text);
    return policy;
}

static void set_precedent(const struct policy *policy, const struct job_kind *kind)
{
    verdict_set_precedent(store_top, policy, &(struct step){.facts.user = "a", .kind = kind}, 0);
}

static void decide_under(const char *lines)
{
    struct policy *policy = write_policy(lines);
    set_precedent(policy, &small);
    policy_destroy(policy);
}

static enum precedent_basis basis_for(struct unasked_job job)
{
    return precedent_find(store_top, store_path("policy"), &job);
}

static bool is_spared(const struct job_kind *kind)
{
    return basis_for((struct unasked_job){.kind = kind}) != PRECEDENT_NONE;
}

START_TEST(what_rests_on_the_user_runs_out)
{
    decide_under("default: full\nrules: [{match: {user: a}, use: off}]");
    struct unasked_job job = {.kind = &small, .now = PRECEDENT_OWNER_SECONDS - 1};
    ck_assert_int_eq(basis_for(job), PRECEDENT_OWNER);
    job.now++;
    ck_assert_int_eq(basis_for(job), PRECEDENT_NONE);
}
END_TEST

START_TEST(one_job_that_a_fraction_leaves_out_speaks_for_exactly_the_others)
{
    struct policy *policy = write_policy("rules: [{use: full, fraction: 30%}]");
    struct step step = {.facts.id = 1, .kind = &small};
    while (!policy_spares(policy, &step.facts))
        step.facts.id++;
    verdict_set_precedent(store_top, policy, &step, 0);
    for (uint64_t id = 1; id <= 200; id++) {
        struct decision decision;
        policy_decide(policy, &(struct job_facts){.id = id}, NULL, &decision, NULL);
        ck_assert_int_eq(basis_for((struct unasked_job){.id = id, .kind = &small}),
                         decision.spec.plan.mode == PLAN_OFF ? PRECEDENT_POLICY : PRECEDENT_NONE);
    }
    policy_destroy(policy);
}
END_TEST

START_TEST(one_job_speaks_for_all_where_profiling_is_opt_in_and_else_for_its_kind)
{
    const struct job_kind large = {.partition = "a", .nodes = 2};
    decide_under("default: off");
    ck_assert(is_spared(&small) && is_spared(&large));
    decide_under("rules: [{match: {min_nodes: 2}, use: full}]");
    ck_assert(is_spared(&small) && !is_spared(&large));
}
END_TEST

START_TEST(a_job_that_names_several_partitions_or_qos_may_get_any_of_them)
{
    const struct job_kind several = {.partition = "a,b", .qos = "a,b", .nodes = 1};
    static const char *const policies[] = {"rules: [{match: {partition: b}, use: full}]",
                                           "rules: [{match: {qos: b}, use: full}]",
                                           "rules: [{match: {min_nodes: 2}, use: full}]"};
    struct policy *policy = write_policy(policies[_i]);
    set_precedent(policy, &several);
    policy_destroy(policy);
    ck_assert(is_spared(&several) == (_i == 2));
}
END_TEST

START_TEST(any_edit_voids_a_precedent)
{
    g_autofree char *padding = g_strnfill(10000, '#');
    g_autofree char *before = g_strconcat(padding, "\ndefault: off ", NULL);
    g_autofree char *after = g_strconcat(padding, "\ndefault: full", NULL);
    decide_under(before);
    ck_assert(is_spared(&small));
    policy_destroy(write_policy(after));
    ck_assert(!is_spared(&small));
    ck_assert_int_eq(unlink(store_path("policy")), 0);
    ck_assert(!is_spared(&small));
    ck_assert_int_eq(mkfifo(store_path("policy"), 0600), 0);
    ck_assert(!is_spared(&small));
}
END_TEST

#define DRAW(count) g_rand_int_range(random, 0, count)

static const char *draw_name(GRand *random)
{
    return DRAW(2) ? "a" : "b";
}

static struct policy *draw_policy(GRand *random)
{
    static const char *const conditions[] = {
        "partition: a", "account: a",    "qos: b",  "min_nodes: 2", "max_tasks: 1",
        "name: a",      "executable: a", "user: a", "group: a",     "executable: /opt/*"};
    static const char *const uses[] = {"off", "off", "full", "full, fraction: 50%",
                                       "full, fraction: 20%"};
    g_autoptr(GString) text = g_string_new(DRAW(2) ? "default: full\nrules:\n" : "rules:\n");
    for (int rules = 1 + DRAW(3); rules > 0; rules--)
        g_string_append_printf(text, "- {match: {%s}, use: %s}\n",
                               conditions[DRAW(G_N_ELEMENTS(conditions))],
                               uses[DRAW(G_N_ELEMENTS(uses))]);
    return write_policy(text->str);
}

START_TEST(a_precedent_spares_no_job_that_the_policy_would_profile)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int spared[PRECEDENT_NONE] = {0};
    for (int round = 0; round < 150; round++) {
        struct policy *policy = draw_policy(random);
        for (uint64_t id = 1; id <= 30; id++) {
            const char *const groups[] = {id <= 15 ? "a" : "b", NULL};
            const time_t now = id <= 15 ? 0 : PRECEDENT_OWNER_SECONDS;
            struct job_facts whole = {.id = id, .user = groups[0], .groups = groups};
            whole.executable = draw_name(random);
            whole.partition = draw_name(random), whole.account = draw_name(random);
            whole.qos = draw_name(random), whole.name = draw_name(random);
            whole.nodes = 1 + DRAW(2), whole.tasks = 1 + DRAW(2);
            const struct job_kind kind = {whole.partition, DRAW(4) ? whole.account : NULL,
                                          whole.qos, whole.nodes};
            struct decision decision;
            struct step step = {.kind = &kind};
            step.facts = (struct job_facts){.id = id, .user = whole.user, .groups = groups};
            step.facts.executable = whole.executable = DRAW(4) ? whole.executable : NULL;
            policy_decide(policy, &whole, NULL, &decision, NULL);
            enum precedent_basis basis =
                basis_for((struct unasked_job){id, &kind, whole.executable, now});
            if (basis == PRECEDENT_NONE) {
                verdict_set_precedent(store_top, policy, &step, now);
                continue;
            }
            ck_assert_msg(decision.spec.plan.mode == PLAN_OFF, "round %d", round);
            ck_assert(basis == PRECEDENT_EXECUTABLE ||
                      policy_spares(policy, &(struct job_facts){.id = id,
                                                                .user = whole.user,
                                                                .groups = groups,
                                                                .partition = kind.partition,
                                                                .account = kind.account,
                                                                .qos = kind.qos,
                                                                .nodes = kind.nodes}));
            spared[basis]++;
        }
        policy_destroy(policy);
    }
    int total = 0;
    for (int basis = 0; basis < PRECEDENT_NONE; basis++) {
        ck_assert_int_gt(spared[basis], 5);
        total += spared[basis];
    }
    ck_assert_int_gt(total, 500);
}
END_TEST

/* Each makes the table one that another user could have written or put there. */
static int make_writable(void)
{
    return chmod(table_path(), 0666);
}

static int make_hard_link(void)
{
    return link(table_path(), store_path("other"));
}

static int make_symbolic_link(void)
{
    return rename(table_path(), store_path("other")) | symlink("other", table_path());
}

static int give_away(void)
{
    return geteuid() == 0 ? chown(table_path(), 65534, 65534) : make_writable();
}

START_TEST(a_table_that_is_not_the_users_alone_is_neither_believed_nor_written)
{
    int (*const changes[])(void) = {make_writable, make_hard_link, make_symbolic_link, give_away};
    decide_under("default: off");
    ck_assert_int_eq(changes[_i](), 0);
    ck_assert(!is_spared(&small));
    ck_assert_int_eq(truncate(table_path(), 0), 0);
    decide_under("default: off");
    struct stat status;
    ck_assert(stat(table_path(), &status) == 0 && status.st_size == 0);
}
END_TEST

START_TEST(a_pipe_in_the_tables_place_is_not_waited_for)
{
    ck_assert_int_eq(mkfifo(table_path(), 0600), 0);
    decide_under("default: off");
    ck_assert(!is_spared(&small));
}
END_TEST

static int remember_with_no_room(int i G_GNUC_UNUSED)
{
    memo_offer();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    memo_leave(&(struct memo){"+7.0", NULL});
    precedent_set(store_top, 1, &(struct unasked_job){0}, PRECEDENT_POLICY, 0);
    return 1;
}

START_TEST(a_limit_on_the_size_of_files_does_not_end_srun)
{
    ck_assert_int_eq(store_race(1, remember_with_no_room), 1);
}
END_TEST

Suite *precedent_suite(void)
{
    Suite *suite = suite_create("precedent");
    TCase *tests = store_case("precedent");
    tcase_add_test(tests, one_job_speaks_for_all_where_profiling_is_opt_in_and_else_for_its_kind);
    tcase_add_loop_test(tests, a_job_that_names_several_partitions_or_qos_may_get_any_of_them, 0,
                        3);
    tcase_add_test(tests, what_rests_on_the_user_runs_out);
    tcase_add_test(tests, one_job_that_a_fraction_leaves_out_speaks_for_exactly_the_others);
    tcase_add_test(tests, any_edit_voids_a_precedent);
    tcase_add_test(tests, a_precedent_spares_no_job_that_the_policy_would_profile);
    tcase_add_loop_test(tests, a_table_that_is_not_the_users_alone_is_neither_believed_nor_written,
                        0, 4);
    tcase_add_test(tests, a_pipe_in_the_tables_place_is_not_waited_for);
    tcase_add_test(tests, a_limit_on_the_size_of_files_does_not_end_srun);
    suite_add_tcase(suite, tests);
    return suite;
}
