/* The store's cap among several users, whom only root can play. */
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "aggregator/store/files.h"
#include "aggregator/store/sweep.h"
#include "common/log.h"
#include "common/process.h"
#include "tests/unit/store_support.h"

Suite *size_cap_suite(void);

#define MEBIBYTE (1 << 20)
#define CAP_MEBIBYTES 100
#define FIRST_UID 65500

struct user {
    int jobs, mebibytes; /* of each job */
    bool keeps;
};

static const struct user *users;

static const char *folder_of(int user)
{
    static char folder[PATH_MAX];
    char name[NAME_MAX + 1];
    results_user_name(FIRST_UID + user, name, sizeof name);
    path_join(folder, store_top, name);
    return folder;
}

static int add_jobs(int user)
{
    char folder[PATH_MAX], results[PATH_MAX], mark[PATH_MAX];
    bool failed = process_become(FIRST_UID + user, PROCESS_USUAL_GROUP, NULL) < 0 ||
                  results_user_folder(store_top, NULL, folder, NULL) < 0;
    for (int id = 1; id <= users[user].jobs && !failed; id++) {
        const struct job_record record = {.id = id, .state = "FAILED"};
        failed = results_claim(folder, NULL, &record, results, NULL) < 0 ||
                 path_touch(results, RESULTS_FINISHED, NULL) < 0 ||
                 path_join(mark, results, RESULTS_FINISHED) < 0 ||
                 truncate(mark, (off_t)users[user].mebibytes * MEBIBYTE) < 0 ||
                 utime(mark, &(struct utimbuf){id, id}) < 0 ||
                 (users[user].keeps && path_touch(results, RESULTS_KEEP, NULL) < 0);
    }
    return failed;
}

static void fill_store(const struct user *wanted, int count)
{
    users = wanted;
    ck_assert_int_eq(chmod(store_top, 01777), 0);
    ck_assert_int_eq(store_race(count, add_jobs), 0);
}

static void sweep_with_cap(int mebibytes)
{
    g_autofree char *line = g_strdup_printf("retention: {max_store_size: %dMiB}", mebibytes);
    struct policy *policy = store_policy(line);
    log_set_level(LOG_LEVEL_ERROR); /* these jobs have no reports */
    ck_assert_int_eq(sweep_store(policy, 1000), 0);
    policy_destroy(policy);
}

static int jobs_left(int user)
{
    g_auto(GStrv) jobs = files_list(folder_of(user));
    return (int)g_strv_length(jobs);
}

static bool is_barred(int user)
{
    return path_exists(folder_of(user), RESULTS_OVER_SHARE);
}

START_TEST(nobody_loses_a_job_if_the_largest_holders_leave_room_enough)
{
    fill_store((struct user[]){{6, 10, false}, {1, 1000, false}}, 2);
    sweep_with_cap(CAP_MEBIBYTES);
    ck_assert(jobs_left(0) == 6 && jobs_left(1) == 0 && !is_barred(1));
}
END_TEST

START_TEST(a_user_who_keeps_too_much_is_barred_and_pushes_nobody_out)
{
    fill_store((struct user[]){{6, 10, false}, {8, 10, true}}, 2);
    sweep_with_cap(CAP_MEBIBYTES);
    ck_assert(jobs_left(0) == 6 && jobs_left(1) == 8 && !is_barred(0) && is_barred(1));
    sweep_with_cap(2 * CAP_MEBIBYTES);
    ck_assert(!is_barred(1));
}
END_TEST

START_TEST(files_that_others_put_into_a_users_folder_do_not_count)
{
    fill_store((struct user[]){{6, 10, false}}, 1);
    g_autofree char *gift = g_build_filename(folder_of(0), ".gift", NULL);
    store_put(gift, "");
    ck_assert_int_eq(truncate(gift, 1000 * (off_t)MEBIBYTE), 0);
    sweep_with_cap(CAP_MEBIBYTES);
    ck_assert_int_eq(jobs_left(0), 6);
}
END_TEST

#define USERS 5

START_TEST(the_store_fits_afterwards_and_an_equal_part_is_safe)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct user drawn[USERS];
    for (int i = 0; i < USERS; i++) {
        drawn[i].jobs = g_rand_int_range(random, 1, 8);
        drawn[i].mebibytes = 1 << g_rand_int_range(random, 0, 6);
        drawn[i].keeps = g_rand_int_range(random, 0, 4) == 0;
    }
    fill_store(drawn, USERS);
    sweep_with_cap(CAP_MEBIBYTES);
    int held = 0;
    for (int i = 0; i < USERS; i++) {
        if (drawn[i].jobs * drawn[i].mebibytes < CAP_MEBIBYTES / USERS)
            ck_assert(jobs_left(i) == drawn[i].jobs && !is_barred(i));
        ck_assert(drawn[i].keeps || !is_barred(i));
        held += is_barred(i) ? 0 : jobs_left(i) * drawn[i].mebibytes;
    }
    ck_assert_int_le(held, CAP_MEBIBYTES);
}
END_TEST

Suite *size_cap_suite(void)
{
    Suite *suite = suite_create("size_cap");
    if (geteuid() != 0)
        return suite;
    TCase *tests = store_case("size_cap");
    tcase_add_test(tests, nobody_loses_a_job_if_the_largest_holders_leave_room_enough);
    tcase_add_test(tests, a_user_who_keeps_too_much_is_barred_and_pushes_nobody_out);
    tcase_add_test(tests, files_that_others_put_into_a_users_folder_do_not_count);
    tcase_add_loop_test(tests, the_store_fits_afterwards_and_an_equal_part_is_safe, 0, 12);
    suite_add_tcase(suite, tests);
    return suite;
}
