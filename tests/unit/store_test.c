#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include "aggregator/json.h"
#include "aggregator/report.h"
#include "aggregator/store/as_owner.h"
#include "aggregator/store/files.h"
#include "aggregator/store/raw_data.h"
#include "aggregator/store/retention.h"
#include "aggregator/store/store.h"
#include "aggregator/store/sweep.h"
#include "aggregator/store/upkeep.h"
#include "common/log.h"
#include "tests/generator/synthetic_job.h"
#include "tests/unit/store_support.h"

Suite *store_suite(void);

static struct error error;

static char *sample_folder(void)
{
    return g_build_filename(getenv("SOURCE_DIR"), "tests/samples/job-1", NULL);
}

START_TEST(the_frozen_record_is_read)
{
    struct job_record record;
    g_autofree char *folder = sample_folder();
    ck_assert_int_eq(job_record_read(folder, &record, &error), 0);
    ck_assert(record.id == 4711 && record.array_task == 11 &&
              record.memory_per_node == 256ULL << 30);
    ck_assert_str_eq(record.name, "two\nlines, a \\ and a=b");
    ck_assert_str_eq(record.policy, "/etc/mpiprof/policy.yaml");
}
END_TEST

START_TEST(any_name_survives_the_record)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        struct job_record written = {.id = UINT64_MAX - (uint64_t)round}, read;
        for (int i = g_rand_int_range(random, 0, sizeof written.name); i > 0; i--)
            written.name[i - 1] = "\\\nn=\r\xff"[g_rand_int_range(random, 0, 6)];
        ck_assert_int_eq(job_record_write(store_top, &written, &error), 0);
        ck_assert_int_eq(job_record_read(store_top, &read, &error), 0);
        ck_assert(read.id == written.id && strcmp(read.name, written.name) == 0);
    }
}
END_TEST

START_TEST(a_bad_record_is_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"", "not a job record"},
        {"mpiprof-job=1\nid=7\n", "cut or altered"},
        {"mpiprof-job=2\nchecksum=d00d2c6f\n", "newer mpiprof"},
        {"mpiprof-job=1\nlater=key\nid=-3\nchecksum=81351d8d\n", "damaged at line 3"},
    };
    struct job_record record;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        store_put(store_path("job"), cases[i][0]);
        ck_assert_int_eq(job_record_read(store_top, &record, &error), -1);
        assert_contains(error.text, cases[i][1]);
    }
}
END_TEST

/* Processes 0, 3, 6, ... are steps of one attempt, and so on. */
static int claim_one_of_three(int i)
{
    char results[PATH_MAX];
    struct job_record wanted = {.id = 7, .submitted = (uint64_t)i % 3}, found;
    return results_claim(store_top, NULL, &wanted, results, NULL) < 0 ||
           job_record_read(results, &found, NULL) < 0 || found.submitted != wanted.submitted;
}

START_TEST(attempts_that_claim_at_once_get_one_folder_each)
{
    ck_assert_int_eq(store_race(12, claim_one_of_three), 0);
    g_auto(GStrv) names = files_list(store_top);
    g_autofree char *listed = g_strjoinv(" ", names);
    ck_assert_str_eq(listed, "7 7.2 7.3");
}
END_TEST

static char *add_job(struct job_record record)
{
    char folder[PATH_MAX], results[PATH_MAX];
    ck_assert_int_eq(results_user_folder(store_top, NULL, folder, &error), 0);
    ck_assert_int_eq(results_claim(folder, NULL, &record, results, &error), 0);
    return g_strdup(results);
}

static void assert_resolves(const char *job, const char *name)
{
    g_autofree char *found = store_resolve(job, store_path(".policy"), &error);
    if (name == NULL)
        ck_assert_ptr_null(found);
    else
        ck_assert_str_eq(found != NULL ? strrchr(found, '/') + 1 : error.text, name);
}

START_TEST(jobs_are_found_by_every_kind_of_name)
{
    g_autofree char *text = g_strdup_printf("version: 1\nstore: %s\n", store_top);
    store_put(store_path(".policy"), text);
    unsetenv("SLURM_JOB_ID");
    assert_resolves(NULL, NULL);
    assert_contains(error.text, "no profiled job");
    g_free(add_job((struct job_record){.id = 7, .submitted = 1, .started = 10}));
    g_free(add_job((struct job_record){.id = 7, .submitted = 2, .started = 20}));
    g_autofree char *task =
        add_job((struct job_record){.id = 71, .started = 30, .array_id = 70, .array_task = 0});
    assert_resolves("7", "7.2");
    assert_resolves("7.1", "7");
    assert_resolves("7.2", "7.2");
    assert_resolves("70_0", "71");
    assert_resolves(task, "71");
    assert_resolves(NULL, "71");
    setenv("SLURM_JOB_ID", "7", 1);
    assert_resolves(NULL, "7.2");
    assert_resolves("7.3", NULL);
    assert_resolves("8", NULL);
    assert_resolves("/", NULL);
    assert_contains(error.text, "holds no results");
}
END_TEST

static struct {
    char *results;
    struct policy *policy;
    struct synthetic_truth truth;
} ended;

/* Its mail command adds a line to the file "sent". */
static void add_ended_job(void)
{
    g_autofree char *script =
        g_strdup_printf("#!/bin/sh\ncat >/dev/null; echo >>%s\n", store_path(".sent"));
    store_put(store_path(".mail"), script);
    chmod(store_path(".mail"), 0700);
    g_autofree char *mail =
        g_strdup_printf("mail: {when: always, command: %s}", store_path(".mail"));
    ended.policy = store_policy(mail);
    ended.results = add_job((struct job_record){.id = 7, .state = "COMPLETED", .user = "user1"});
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 32;
    job.ranks_per_node = 4;
    ck_assert_int_eq(synthetic_job_write(&job, ended.results, &ended.truth, &error), 0);
}

static void assert_report_is_exact(void)
{
    g_autofree char *path = store_report(ended.results, &error);
    ck_assert_msg(path != NULL, "%s", error.text);
    g_autoptr(json_t) report = report_load(path, 100, &error);
    json_t *runs = json_object_get(report, "runs"), *call;
    ck_assert_uint_eq(json_array_size(runs), 1);
    ck_assert(json_is_true(json_object_get(json_object_get(report, "job"), "complete")));
    size_t i;
    double isends = 0;
    json_array_foreach(json_object_get(json_array_get(runs, 0), "calls"), i, call)
    {
        if (strcmp(json_get_text(call, "name"), "MPI_Isend") == 0)
            isends = json_get_number(call, "count");
    }
    ck_assert_uint_eq((uint64_t)isends, ended.truth.isend_count);
}

static int finish(int i G_GNUC_UNUSED)
{
    return store_finish(ended.results, ended.policy, STORE_IN_SWEEP, NULL) < 0;
}

static ino_t report_inode(void)
{
    struct stat status;
    g_autofree char *path = g_build_filename(ended.results, RESULTS_REPORT, NULL);
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_ino;
}

START_TEST(many_finishers_make_one_report_and_one_mail)
{
    add_ended_job();
    ck_assert_int_eq(store_race(6, finish), 0);
    ino_t inode = report_inode();
    ck_assert_int_eq(finish(0), 0);
    ck_assert_int_eq(raw_data_merge(ended.results, &error), 0);
    assert_report_is_exact();
    ck_assert_uint_eq(report_inode(), inode);
    ck_assert_uint_eq(files_size(store_path(".sent")), 1);
}
END_TEST

/* It asserts nothing: killed in the middle of a message to Check, it would damage the test's log.
 */
static int finish_and_merge(void)
{
    return finish(0) != 0 || files_lock(ended.results, NULL) < 0 ||
           raw_data_merge(ended.results, NULL) < 0;
}

START_TEST(a_finisher_may_be_killed_at_any_instant)
{
    add_ended_job();
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int patience_us = 500, status = 1; status != 0; patience_us += patience_us / 4) {
        pid_t child = fork();
        if (child == 0)
            _exit(finish_and_merge());
        g_usleep((gulong)g_rand_int_range(random, 0, patience_us));
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
        ck_assert(!WIFEXITED(status) || status == 0);
    }
    /* The mailer of a finisher that was killed may still be at work. */
    for (; path_exists(ended.results, RESULTS_MAIL_DUE); g_usleep(10000))
        ck_assert_int_eq(finish(0), 0);
    ck_assert_uint_eq(files_size(store_path(".sent")), 1);
    g_autofree char *report = g_build_filename(ended.results, RESULTS_REPORT, NULL);
    ck_assert_int_eq(unlink(report), 0);
    ck_assert(path_exists(ended.results, "nodes/all.bundle"));
    assert_report_is_exact();
}
END_TEST

static void alter_record(const char *results)
{
    g_autofree char *path = g_build_filename(results, JOB_RECORD_NAME, NULL), *text = NULL;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    strstr(text, "\nid=7")[4] = '8';
    store_put(path, text);
}

/* The record is altered before (0) or after (1) the first report. */
START_TEST(a_report_outlives_its_record)
{
    add_ended_job();
    if (_i == 1)
        ck_assert_int_eq(finish(0), 0);
    alter_record(ended.results);
    int result = upkeep_job(ended.results, ended.policy, &error);
    if (_i == 0) {
        ck_assert_int_eq(result, -1);
        assert_contains(error.text, "no mail was sent");
    } else {
        assert_report_is_exact();
        g_autofree char *late = g_build_filename(ended.results, "nodes/all.bundle", NULL);
        ck_assert_int_eq(utime(late, &(struct utimbuf){1, 1}), 0);
        ck_assert(!raw_data_is_unreported(ended.results));
        ck_assert_int_eq(raw_data_mark_reported(ended.results, "1 1 1 0\n", &error), 0);
    }
    ck_assert_int_eq(finish(0), 0);
    ck_assert(path_exists(ended.results, RESULTS_FINISHED));

    g_autofree char *path = store_report(ended.results, &error);
    g_autoptr(json_t) report = report_load(path, 0, &error);
    const json_t *job = json_object_get(report, "job");
    ck_assert_int_eq(json_integer_value(json_object_get(job, "id")), _i == 0 ? 0 : 7);
    ck_assert_str_eq(json_get_text(job, "state"), _i == 0 ? "UNKNOWN" : "COMPLETED");
    assert_contains(json_string_value(json_array_get(json_object_get(job, "problems"), 0)),
                    "job is cut or altered");
    ck_assert(json_get_number(json_array_get(json_object_get(report, "runs"), 0), "ranks") == 32);

    g_autofree char *policy = g_strdup_printf("version: 1\nstore: %s\n", store_top);
    store_put(store_path(".policy"), policy);
    assert_resolves("7", "7");
}
END_TEST

START_TEST(a_report_outlives_its_data)
{
    add_ended_job();
    ck_assert_int_eq(finish(0), 0);
    ck_assert_int_eq(raw_data_expire(ended.results, &error), 0);
    g_autofree char *late = g_build_filename(ended.results, "nodes/late.bundle", NULL);
    store_put(late, "late");
    ck_assert_int_eq(finish(0), 0);
    assert_report_is_exact();
}
END_TEST

START_TEST(the_fair_share_is_the_largest_that_fits)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        uint64_t held[8], cap = (uint64_t)g_rand_int_range(random, 1, 500), total = 0;
        size_t users = (size_t)g_rand_int_range(random, 0, 9);
        for (size_t i = 0; i < users; i++)
            total += held[i] = (uint64_t)g_rand_int_range(random, 0, 150);
        uint64_t share = retention_fair_share(held, users, cap), kept = 0, kept_with_more = 0;
        ck_assert_int_eq(share == UINT64_MAX, total <= cap);
        for (size_t i = 0; i < users && total > cap; i++) {
            kept += MIN(held[i], share);
            kept_with_more += MIN(held[i], share + 1);
        }
        ck_assert(total <= cap || (kept <= cap && kept_with_more > cap));
    }
}
END_TEST

/* User 65533 stops its child. */
static int tell_uid(const struct owner *owner, const void *data G_GNUC_UNUSED, GString *answer,
                    struct error *why)
{
    if (owner->uid == 65533)
        raise(SIGSTOP);
    g_string_append_printf(answer, "%u %u", getuid(), geteuid());
    return error_set(why, "as planned");
}

static struct owner *add_owner(GPtrArray *owners, uid_t uid)
{
    static GPtrArray *folders;
    if (folders == NULL)
        g_ptr_array_add(folders = g_ptr_array_new(), "folder");
    struct owner *owner = g_new0(struct owner, 1);
    *owner = (struct owner){.uid = uid, .folders = folders};
    g_ptr_array_add(owners, owner);
    return owner;
}

START_TEST(root_works_as_the_owner_and_waits_for_no_stopped_child)
{
    g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(g_free);
    const struct owner *stopping = add_owner(owners, 65533), *plain = add_owner(owners, 65534);
    as_owners(owners, &(struct owner_work){tell_uid, NULL, 1000, 1000});
    ck_assert(stopping->outcome == OWNER_FAILED && stopping->answer == NULL);
    assert_contains(stopping->error.text, "stopped");

    uid_t uid = geteuid() == 0 ? plain->uid : geteuid();
    g_autofree char *text = g_strdup_printf("%u %u", uid, uid);
    g_autoptr(GBytes) expected = g_bytes_new(text, strlen(text));
    g_autoptr(GBytes) answer = plain->answer;
    ck_assert(plain->outcome == OWNER_FAILED && g_bytes_equal(answer, expected));
    ck_assert_str_eq(plain->error.text, "as planned");
}
END_TEST

#define WAITING_USERS 9

/* All but the last user wait for the last. */
static int wait_for_last(const struct owner *owner, const void *data, GString *answer G_GNUC_UNUSED,
                         struct error *why G_GNUC_UNUSED)
{
    const int *ends = data;
    char bytes[WAITING_USERS] = "";
    return (owner->uid == 65534 ? write(ends[1], bytes, sizeof bytes) : read(ends[0], bytes, 1)) -
           1;
}

START_TEST(no_turn_waits_for_the_end_of_another)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    g_autoptr(GPtrArray) owners = g_ptr_array_new_with_free_func(g_free);
    for (uid_t uid = 65534 - WAITING_USERS; uid <= 65534; uid++)
        add_owner(owners, uid);
    as_owners(owners, &(struct owner_work){wait_for_last, ends, 1000, 1000});
    for (guint i = 0; i < owners->len; i++) {
        const struct owner *owner = owners->pdata[i];
        ck_assert_int_eq(owner->outcome, OWNER_DONE);
        g_bytes_unref(owner->answer);
    }
}
END_TEST

START_TEST(only_a_folder_has_an_owner_to_work_as)
{
    uid_t owner = STORE_ANY_USER;
    store_put(store_path("folder/file"), "");
    ck_assert_int_eq(symlink("folder", store_path("link")), 0);
    ck_assert(!owner_of(store_path("link"), &owner));
    ck_assert(!owner_of(store_path("folder/file"), &owner));
    ck_assert(owner_of(store_path("folder"), &owner) && owner == geteuid());
    chmod(store_path("folder"), 0777);
    ck_assert_int_eq(owner_of(store_path("folder"), &owner), geteuid() != 0);
}
END_TEST

START_TEST(a_job_that_stays_locked_holds_up_no_other)
{
    add_ended_job();
    g_autofree char *locked =
        add_job((struct job_record){.id = 5, .state = "FAILED", .requested = 1});
    int lock = files_lock(locked, &error);
    ck_assert_int_eq(sweep_store(ended.policy, 1000), 0);
    ck_assert(path_exists(ended.results, RESULTS_FINISHED));
    ck_assert(!path_exists(locked, RESULTS_FINISHED));
    close(lock);
}
END_TEST

START_TEST(a_job_that_goes_while_the_sweep_waits_for_it_is_no_failure)
{
    struct job_record record = {.id = 5, .state = "COMPLETED"};
    g_autofree char *results = add_job(record);
    g_autofree char *folder = g_path_get_dirname(results);
    int lock = files_lock(results, &error);
    if (fork() == 0) {
        g_usleep(200000);
        _exit(!results_discard_if_unused(results, &record));
    }
    close(lock);
    ended.policy = store_policy("");
    ck_assert_int_eq(upkeep_folder(folder, ended.policy, &error), 0);
    ck_assert_int_gt(wait(NULL), 0);
    ck_assert(!path_exists(results, JOB_RECORD_NAME));
}
END_TEST

#define MEBIBYTE (1 << 20)
#define LARGE_JOBS 200

/* Twice what the store may hold. */
static void overfill_store(void)
{
    ended.policy = store_policy("retention: {max_store_size: 100MiB}");
    for (uint64_t id = 1; id <= LARGE_JOBS; id++) {
        g_autofree char *results = add_job((struct job_record){.id = id, .state = "FAILED"});
        g_autofree char *mark = g_build_filename(results, RESULTS_FINISHED, NULL);
        ck_assert_int_eq(path_touch(results, RESULTS_FINISHED, NULL), 0);
        ck_assert_int_eq(truncate(mark, MEBIBYTE), 0);
        ck_assert_int_eq(utime(mark, &(struct utimbuf){1, 1}), 0);
    }
    log_set_level(LOG_LEVEL_ERROR); /* these jobs have no reports */
}

static int sweep(int i G_GNUC_UNUSED)
{
    return sweep_store(ended.policy, 1000) < 0;
}

START_TEST(sweeps_at_once_remove_no_more_than_one_would)
{
    overfill_store();
    /* As in a full store, no lock file can be made. */
    g_auto(GStrv) folders = store_user_folders(ended.policy, geteuid());
    g_autofree char *lock = g_build_filename(folders[0], ".trim", NULL);
    ck_assert_int_eq(mkdir(lock, 0700), 0);
    ck_assert_int_eq(store_race(4, sweep), 0);
    ck_assert_uint_eq(files_size(ended.policy->store) / MEBIBYTE, 99);
}
END_TEST

START_TEST(a_user_whose_sweep_is_slow_is_held_to_the_cap_too)
{
    overfill_store();
    g_auto(GStrv) folders = store_user_folders(ended.policy, geteuid());
    int lock = files_open_lock(folders[0], ".sweep", &error);
    ck_assert(files_try_lock(lock, 0));
    ck_assert_int_eq(sweep_store(ended.policy, 0), 0);
    while (wait(NULL) > 0)
        continue;
    ck_assert_uint_eq(files_size(ended.policy->store) / MEBIBYTE, 99);
    close(lock);
}
END_TEST

static void put_large(const char *folder, const char *name, int mebibytes)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    store_put(path, "");
    ck_assert_int_eq(truncate(path, (off_t)mebibytes * MEBIBYTE), 0);
}

/* A job of 10 MiB that was finished long ago. */
static char *add_old_job(uint64_t id)
{
    char *results = add_job((struct job_record){.id = id, .state = "FAILED"});
    g_autofree char *mark = g_build_filename(results, RESULTS_FINISHED, NULL);
    put_large(results, RESULTS_FINISHED, 10);
    ck_assert_int_eq(utime(mark, &(struct utimbuf){(time_t)id, (time_t)id}), 0);
    return results;
}

START_TEST(no_report_goes_for_raw_data_that_can_go_later)
{
    static const struct {
        int mebibytes;
        bool locked, barred;
    } cases[] = {{95, false, false}, {1000, false, true}, {95, true, false}};
    ended.policy = store_policy("retention: {max_store_size: 100MiB}");
    log_set_level(LOG_LEVEL_ERROR); /* these jobs have no reports */
    g_autofree char *old = add_old_job(1), *folder = g_path_get_dirname(old);
    /* It runs, and Slurm is not asked about a job without an id. */
    g_autofree char *large = add_job((struct job_record){.id = 0});
    put_large(large, RESULTS_NODES "/n1.trace", cases[_i].mebibytes);
    int lock = files_lock(large, &error);
    if (cases[_i].locked)
        g_free(add_old_job(0));
    ck_assert_int_eq(sweep_store(ended.policy, 1000), 0);
    ck_assert(path_exists(old, RESULTS_FINISHED) && path_exists(large, RESULTS_NODES));
    ck_assert(path_exists(folder, RESULTS_OVER_SHARE) == cases[_i].barred);

    close(lock);
    g_free(add_old_job(0));
    ck_assert_int_eq(sweep_store(ended.policy, 1000), 0);
    ck_assert(path_exists(old, RESULTS_FINISHED) && path_exists(large, RESULTS_FINISHED));
    ck_assert(!path_exists(large, RESULTS_NODES) && !path_exists(folder, RESULTS_OVER_SHARE));
}
END_TEST

START_TEST(retention_removes_what_is_left_of_jobs_and_no_folder_of_the_users_own)
{
    static const char *const policies[] = {"retention: 1d", "retention: {max_store_size: 1MiB}"};
    static const struct {
        const char *folder, *file;
        bool stays;
    } cases[] = {{"2026", "plot.png", true},
                 {"3d-runs", JOB_RECORD_NAME, true},
                 {"5", JOB_RECORD_NAME, false},
                 {"5.2", RESULTS_NODES "/n1.bundle", false}};
    ended.policy = store_policy(policies[_i]);
    log_set_level(LOG_LEVEL_ERROR);
    g_autofree char *old = add_old_job(1), *folder = g_path_get_dirname(old);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_build_filename(folder, cases[i].folder, NULL);
        put_large(path, cases[i].file, 2);
        ck_assert_int_eq(utime(path, &(struct utimbuf){1, 1}), 0);
    }
    ck_assert_int_eq(sweep_store(ended.policy, 1000), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ck_assert_msg(path_exists(folder, cases[i].folder) == cases[i].stays, "%s",
                      cases[i].folder);
}
END_TEST

Suite *store_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tests = store_case("store");
    tcase_add_test(tests, the_frozen_record_is_read);
    tcase_add_test(tests, any_name_survives_the_record);
    tcase_add_test(tests, a_bad_record_is_refused_with_the_cause);
    tcase_add_loop_test(tests, attempts_that_claim_at_once_get_one_folder_each, 0, 10);
    tcase_add_test(tests, jobs_are_found_by_every_kind_of_name);
    tcase_add_test(tests, many_finishers_make_one_report_and_one_mail);
    tcase_add_loop_test(tests, a_finisher_may_be_killed_at_any_instant, 0, 10);
    tcase_add_loop_test(tests, a_report_outlives_its_record, 0, 2);
    tcase_add_test(tests, a_report_outlives_its_data);
    tcase_add_test(tests, the_fair_share_is_the_largest_that_fits);
    tcase_add_test(tests, root_works_as_the_owner_and_waits_for_no_stopped_child);
    tcase_add_test(tests, no_turn_waits_for_the_end_of_another);
    tcase_add_test(tests, only_a_folder_has_an_owner_to_work_as);
    tcase_add_test(tests, a_job_that_stays_locked_holds_up_no_other);
    tcase_add_test(tests, a_job_that_goes_while_the_sweep_waits_for_it_is_no_failure);
    tcase_add_test(tests, sweeps_at_once_remove_no_more_than_one_would);
    tcase_add_test(tests, a_user_whose_sweep_is_slow_is_held_to_the_cap_too);
    tcase_add_loop_test(tests, no_report_goes_for_raw_data_that_can_go_later, 0, 3);
    tcase_add_loop_test(
        tests, retention_removes_what_is_left_of_jobs_and_no_folder_of_the_users_own, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
