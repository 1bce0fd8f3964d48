#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/process.h"
#include "spank-plugin/deposit.h"
#include "spank-plugin/injection.h"
#include "spank-plugin/layout.h"
#include "spank-plugin/membership.h"
#include "tests/unit/store_support.h"

Suite *plugin_suite(void);

static struct error error;
static int requests_to_slurm;

static int load_job(uint64_t id, struct slurm_job *job, struct error *why G_GNUC_UNUSED)
{
    requests_to_slurm++;
    *job = (struct slurm_job){.record = {.id = id, .nodes = 4, .partition = "batch"}, .tasks = 8};
    return 0;
}

static struct verdict verdict_for(const char *policy_lines, const char *request)
{
    struct policy *policy = store_policy(policy_lines);
    struct verdict verdict;
    const struct step step = {
        .facts = {.id = 7, .uid = getuid()}, .request = request, .load_job = load_job};
    requests_to_slurm = 0;
    verdict_decide(policy, &step, &verdict);
    policy_destroy(policy);
    return verdict;
}

START_TEST(slurm_is_asked_only_when_the_answer_matters)
{
    static const struct {
        const char *policy, *request;
        enum plan_mode mode;
        int requests;
    } cases[] = {
        {"", NULL, PLAN_OFF, 0},
        {"default: full", "off", PLAN_OFF, 0},
        {"rules: [{match: {user: no-such-user}, use: full}]", NULL, PLAN_OFF, 0},
        {"rules: [{match: {partition: batch}, use: off}]", NULL, PLAN_OFF, 0},
        {"rules: [{match: {min_tasks: 9}, use: full}]", NULL, PLAN_OFF, 1},
        {"rules: [{match: {min_tasks: 8}, use: full}]", NULL, PLAN_FULL, 1},
        {"", "adaptive", PLAN_ADAPTIVE, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct verdict verdict = verdict_for(cases[i].policy, cases[i].request);
        ck_assert_msg(verdict.plan.mode == cases[i].mode && requests_to_slurm == cases[i].requests,
                      "case %zu: mode %d after %d requests", i, verdict.plan.mode,
                      requests_to_slurm);
    }
}
END_TEST

START_TEST(only_users_who_asked_are_told_where_the_report_will_be)
{
    struct verdict verdict = verdict_for("default: full", NULL);
    ck_assert_str_eq(verdict.notice.text, "");
    verdict = verdict_for("default: full", "mail=a@example.org");
    assert_contains(verdict.notice.text, verdict.results);
    struct job_record record;
    ck_assert_int_eq(job_record_read(verdict.results, &record, &error), 0);
    ck_assert(record.requested);
    ck_assert_str_eq(record.mail_address, "a@example.org");
    verdict = verdict_for("", "dropped-profile");
    ck_assert_int_eq(verdict.plan.mode, PLAN_OFF);
    assert_contains(verdict.notice.text, "not profiling: ");
}
END_TEST

START_TEST(a_user_above_their_share_adds_no_job_to_a_capped_store)
{
    static const char cap[] = "retention: {max_store_size: 1GiB}";
    char folder[PATH_MAX];
    ck_assert_int_eq(results_user_folder(store_top, NULL, folder, &error), 0);
    ck_assert_int_eq(path_touch(folder, RESULTS_OVER_SHARE, &error), 0);
    struct verdict verdict = verdict_for(cap, "full");
    ck_assert(verdict.plan.mode == PLAN_OFF && !path_exists(folder, "7"));
    assert_contains(verdict.notice.text, "your share of the store");

    g_autofree char *elsewhere = g_strdup_printf("full,dir=%s", store_path("elsewhere"));
    ck_assert_int_eq(verdict_for(cap, elsewhere).plan.mode, PLAN_FULL);
    ck_assert_int_eq(verdict_for("", "full").plan.mode, PLAN_FULL);
}
END_TEST

START_TEST(a_job_is_spared_unasked_only_if_its_whole_record_would_spare_it)
{
    static const char *const conditions[] = {
        "partition: a", "partition: b", "account: a",   "qos: b",        "name: a",
        "name: b",      "min_nodes: 2", "max_tasks: 1", "executable: a", "executable: b"};
    static const char *const names[] = {"a", "b"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
#define DRAW(count) g_rand_int_range(random, 0, count)
    int spared = 0;
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(DRAW(2) ? "default: full\nrules:\n" : "rules:\n");
        for (int rules = 1 + DRAW(3); rules > 0; rules--)
            g_string_append_printf(text, "- {match: {%s}, use: %s}\n", conditions[DRAW(10)],
                                   DRAW(2) ? "off" : "full, fraction: 50%");
        struct policy *policy = store_policy(text->str);
        const struct job_facts told = {.id = round,
                                       .partition = names[DRAW(2)],
                                       .account = DRAW(2) ? "a" : NULL,
                                       .executable = DRAW(2) ? "a" : NULL,
                                       .nodes = DRAW(3)};
        struct job_facts whole = told;
        whole.account = told.account != NULL ? told.account : names[DRAW(2)];
        whole.nodes = told.nodes != 0 ? told.nodes : 1U + DRAW(2);
        whole.qos = names[DRAW(2)], whole.name = names[DRAW(2)], whole.tasks = 1 + DRAW(2);
        struct decision decision;
        policy_decide(policy, &whole, NULL, &decision, NULL);
        bool spares = policy_spares(policy, &told);
        ck_assert_msg(!spares || decision.spec.plan.mode == PLAN_OFF, "%s", text->str);
        spared += spares;
        policy_destroy(policy);
    }
    ck_assert_int_gt(spared, 500);
}
END_TEST

START_TEST(a_verdict_travels_as_text)
{
    g_autofree char *request = g_strdup_printf("ratio=12.5,dir=%s", store_path("a b"));
    struct verdict sent = verdict_for("", request), received;
    char text[VERDICT_TEXT_SIZE];
    verdict_format(&sent, text);
    ck_assert_int_eq(verdict_parse(text, &received, &error), 0);
    ck_assert_str_eq(received.results, store_path("a b"));
    ck_assert_uint_eq(received.plan.ratio, sent.plan.ratio);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) changed = mutated(text, random);
        ck_assert(verdict_parse(changed->str, &received, &error) < 0 || received.results[0] == '/');
    }
}
END_TEST

START_TEST(a_deposit_that_is_cut_is_refused)
{
    static const char sent[] = "full /store/user/123";
    struct policy *policy = store_policy("");
    char text[VERDICT_TEXT_SIZE];
    ck_assert_int_eq(deposit_leave(policy, "ticket", sent, &error), 0);
    ck_assert_int_eq(deposit_collect(policy, "ticket", text, &error), 0);
    ck_assert_str_eq(text, sent);
    glob_t found;
    ck_assert_int_eq(glob(store_path("*/" RESULTS_DEPOSIT_PREFIX "*"), 0, NULL, &found), 0);
    for (off_t size = sizeof sent - 1; size >= 0; size--) {
        ck_assert_int_eq(truncate(found.gl_pathv[0], size), 0);
        ck_assert_int_eq(deposit_collect(policy, "ticket", text, &error), -1);
        assert_contains(error.text, "is cut");
    }
    globfree(&found);
    policy_destroy(policy);
}
END_TEST

START_TEST(injection_can_be_repeated_and_undone)
{
    struct verdict verdict = verdict_for("", "full");
    unsetenv(ENV_PLAN);
    setenv("LD_PRELOAD", "own.so", 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
    for (int i = 0; i < 2; i++)
        injection_apply(&own_environment, &verdict, "/lib/libmpiprof.so", "/run/7", &error);
    ck_assert_str_eq(getenv("LD_PRELOAD"), "/lib/libmpiprof.so:own.so");
    ck_assert_str_eq(getenv("ASAN_OPTIONS"), "verify_asan_link_order=no:verify_asan_link_order=0");
    ck_assert(!injection_is_unwanted(&own_environment));

    setenv(ENV_SCRATCH, "/of/mpiprof/run", 1);
    ck_assert(injection_is_unwanted(&own_environment));
    injection_withdraw(&own_environment);
    ck_assert_ptr_nonnull(getenv(ENV_PLAN));

    setenv(ENV_SCRATCH, "/run/7", 1);
    injection_withdraw(&own_environment);
    ck_assert_str_eq(getenv("LD_PRELOAD"), "own.so");
    ck_assert_str_eq(getenv("ASAN_OPTIONS"), "verify_asan_link_order=0");
    ck_assert_ptr_null(getenv(ENV_PLAN));
}
END_TEST

START_TEST(the_first_rank_of_each_program_is_found)
{
    enum {
        RANKS = 12
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new("# 0 comment\n");
        char programs[RANKS] = {0};
        for (int line = g_rand_int_range(random, 0, 5); line > 0; line--) {
            int first = g_rand_int_range(random, 0, RANKS),
                one = g_rand_int_range(random, 0, RANKS);
            int last = g_rand_int_range(random, first, RANKS);
            char program = (char)('a' + g_rand_int_range(random, 0, 3));
            g_string_append_printf(text, " %d-%d,%d\t./%c %d\n", first, last, one, program, line);
            for (int rank = 0; rank < RANKS; rank++) {
                if (programs[rank] == 0 && (rank == one || (first <= rank && rank <= last)))
                    programs[rank] = program;
            }
        }
        g_string_append(text, "* ./a");
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            programs[rank] = programs[rank] != 0 ? programs[rank] : 'a';
            bool first = memchr(programs, programs[rank], rank) == NULL;
            ck_assert_msg(layout_is_first_of_program(text->str, rank) == first, "rank %u of\n%s",
                          rank, text->str);
        }
    }
    ck_assert(!layout_is_first_of_program("0", 0) && !layout_is_first_of_program("-in melt", 0));
}
END_TEST

START_TEST(launchers_and_whole_nodes_are_recognised)
{
    ck_assert(layout_is_launcher("/usr/bin/orted") && layout_is_launcher("mpiexec.hydra"));
    ck_assert(!layout_is_launcher("/opt/orted/sorted"));
    ck_assert(layout_fills_node("0-4095,8192-12287") && !layout_fills_node(""));
}
END_TEST

#define NODES 16

static struct scratch_job node_scratch(int node)
{
    struct scratch_job job;
    scratch_job_init(&job, store_path("run/n%d", node), 7, getuid());
    return job;
}

static int join(int node)
{
    struct scratch_job job = node_scratch(node);
    char name[16], scratch[PATH_MAX], node_folder[PATH_MAX];
    snprintf(name, sizeof name, "n%d", node);
    return scratch_job_make(&job, 0, NULL) < 0 ||
           membership_join(&job, name, store_path("results"), scratch, NULL) < 0 ||
           path_join(node_folder, scratch, name) < 0 || mkdir(node_folder, 0700) < 0;
}

static int pack_unless_refused(const char *node_folder, const char *results,
                               void *data G_GNUC_UNUSED)
{
    return path_exists(results, "refuse") && g_str_has_suffix(node_folder, "/n3");
}

static void add_one(const char *results G_GNUC_UNUSED, void *count)
{
    *(int *)count += 1;
}

static void add_twenty(const char *results G_GNUC_UNUSED, void *count)
{
    *(int *)count += 20;
}

/* Returns 1 on the first node, and 20 on the last. */
static int leave(int node)
{
    int count = 0;
    struct scratch_job job = node_scratch(node);
    membership_leave(&job, &(struct departure){pack_unless_refused, add_one, add_twenty, &count});
    scratch_job_remove(&job);
    return count;
}

START_TEST(exactly_one_node_is_first_and_one_last)
{
    bool refusing = _i % 2;
    store_put(store_path("results/%s", refusing ? "refuse" : "job"), "");
    ck_assert_int_eq(store_race(NODES, join), 0);
    ck_assert_int_eq(store_race(NODES, leave), refusing ? 1 : 21);
    for (int node = 0; node < NODES; node++) {
        struct scratch_job job = node_scratch(node);
        ck_assert_int_eq(scratch_job_exists(&job), refusing && node == 3);
    }
    unlink(store_path("results/refuse"));
    ck_assert_int_eq(leave(3), refusing ? 20 : 0);
}
END_TEST

START_TEST(scratch_cannot_be_taken_or_redirected)
{
    struct scratch_job job = node_scratch(0);
    store_put(store_path("run/n0/other"), "");
    chmod(store_path("run/n0"), 0777);
    ck_assert_int_eq(scratch_job_make(&job, 0, &error), -1);
    assert_contains(error.text, "closed to others' writes");

    chmod(store_path("run/n0"), 01777);
    ck_assert_int_eq(symlink(store_top, job.folder), 0);
    ck_assert_int_eq(scratch_job_make(&job, 0, &error), 0);
    ck_assert(scratch_job_exists(&job) && path_is_empty(job.folder, NULL));
    scratch_job_remove(&job);

    job = node_scratch(1);
    ck_assert_int_eq(symlink("n0", store_path("run/n1")), 0);
    if (lchown(store_path("run/n1"), 65534, 65534) == 0 && geteuid() == 0)
        ck_assert_int_eq(scratch_job_make(&job, 0, &error), -1);
}
END_TEST

START_TEST(a_note_goes_once_its_folder_has)
{
    char root[PATH_MAX];
    struct scratch_job job = node_scratch(0);
    ck_assert_int_eq(scratch_job_make(&job, 0, &error), 0);
    scratch_job_mark_ended(&job);
    ck_assert(scratch_has_leftovers(scratch_job_root(&job, root)) && scratch_job_has_ended(&job));
    ck_assert_int_eq(rmdir(job.folder), 0);
    ck_assert(!scratch_has_leftovers(root) && path_is_empty(root, NULL));
}
END_TEST

static void wait_for_lock(void *folder)
{
    (void)!write(STDOUT_FILENO, "early", 5);
    flock(open(folder, O_RDONLY), LOCK_SH);
}

START_TEST(stalled_work_is_left_behind_with_none_of_our_descriptors)
{
    int lock = open(store_top, O_RDONLY), ends[2];
    char output[8];
    ck_assert(flock(lock, LOCK_EX) == 0 && pipe(ends) == 0);
    ck_assert_int_eq(process_detach(wait_for_lock, store_top, 50, output, sizeof output), -1);
    ck_assert_int_eq(errno, ETIMEDOUT);
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], output, 1), 0);
    close(lock);
    ck_assert_int_eq(process_detach(wait_for_lock, store_top, 100000, output, 3), 3);
}
END_TEST

Suite *plugin_suite(void)
{
    Suite *suite = suite_create("plugin");
    TCase *tests = store_case("plugin");
    tcase_add_test(tests, slurm_is_asked_only_when_the_answer_matters);
    tcase_add_test(tests, only_users_who_asked_are_told_where_the_report_will_be);
    tcase_add_test(tests, a_job_is_spared_unasked_only_if_its_whole_record_would_spare_it);
    tcase_add_test(tests, a_user_above_their_share_adds_no_job_to_a_capped_store);
    tcase_add_test(tests, a_verdict_travels_as_text);
    tcase_add_test(tests, a_deposit_that_is_cut_is_refused);
    tcase_add_test(tests, injection_can_be_repeated_and_undone);
    tcase_add_test(tests, the_first_rank_of_each_program_is_found);
    tcase_add_test(tests, launchers_and_whole_nodes_are_recognised);
    tcase_add_loop_test(tests, exactly_one_node_is_first_and_one_last, 0, 6);
    tcase_add_test(tests, scratch_cannot_be_taken_or_redirected);
    tcase_add_test(tests, a_note_goes_once_its_folder_has);
    tcase_add_test(tests, stalled_work_is_left_behind_with_none_of_our_descriptors);
    suite_add_tcase(suite, tests);
    return suite;
}
