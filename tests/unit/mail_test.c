#include <gmime/gmime.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include "aggregator/mail/delivery.h"
#include "aggregator/mail/mail.h"
#include "tests/unit/job_fixture.h"

/* The command adds a line of its arguments to `sent`, and leaves the last message in `message`. */
#define SENDMAIL "echo \"$*\" >>sent; cat >message"

static struct policy *policy;

static void use_policy(const char *mail_keys, const char *script)
{
    g_autofree char *text =
        g_strdup_printf("version: 1\nmail: {command: /bin/sh sendmail, %s}", mail_keys);
    fixture_write(".", "sendmail", script);
    policy_destroy(policy);
    policy = policy_from_text(text);
}

static void assert_sent(const char *expected)
{
    g_autofree char *sent = NULL;
    g_file_get_contents("sent", &sent, NULL, NULL);
    ck_assert_str_eq(sent != NULL ? sent : "", expected);
}

static char *last_message(void)
{
    char *text = NULL;
    ck_assert(g_file_get_contents("message", &text, NULL, NULL));
    return text;
}

/* As a mail client would show it. Also checks that no header was added. */
static void assert_subject(const char *expected)
{
    g_autofree char *text = last_message();
    GMimeStream *stream = g_mime_stream_mem_new_with_buffer(text, strlen(text));
    GMimeParser *parser = g_mime_parser_new_with_stream(stream);
    GMimeMessage *message = g_mime_parser_construct_message(parser, NULL);
    ck_assert_str_eq(g_mime_message_get_subject(message), expected);
    ck_assert_ptr_null(g_mime_object_get_header(GMIME_OBJECT(message), "Bcc"));
    g_object_unref(message);
    g_object_unref(parser);
    g_object_unref(stream);
}

static const char *plain_job(uint64_t id)
{
    struct job_record record = fixture_record(id);
    return fixture_job(&record, fixture_run("lmp", 4, 1, NULL), NULL);
}

static const struct {
    const char *keys;
    enum spec_mail word;
    const char *finding;
    bool without_mpi, requested, sent;
} occasions[] = {
    {"when: always", .sent = true},
    {"when: always", SPEC_MAIL_NO, .sent = false},
    {"when: always", .without_mpi = true, .sent = false},
    {"when: always", .without_mpi = true, .requested = true, .sent = true},
    {"when: always, min_runtime: 100s", .sent = true},
    {"when: always, min_runtime: 101s", SPEC_MAIL_YES, .sent = false},
    {"when: findings", .sent = false},
    {"when: findings", .finding = "hang", .sent = true},
    {"when: findings", SPEC_MAIL_YES, .sent = true},
    {"when: requested", .finding = "hang", .requested = true, .sent = false},
    {"when: requested", SPEC_MAIL_YES, .sent = true},
    {"when: never", SPEC_MAIL_YES, .sent = false},
};

START_TEST(a_mail_goes_once_if_it_is_wanted)
{
    use_policy(occasions[_i].keys, SENDMAIL);
    struct job_record record = fixture_record(1);
    record.mail = occasions[_i].word;
    record.requested = occasions[_i].requested;
    const char *results = fixture_job(
        &record, fixture_run("lmp", 4, occasions[_i].without_mpi ? NAN : 1, occasions[_i].finding),
        NULL);
    ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    assert_sent(occasions[_i].sent ? "-i ada\n" : "");
    ck_assert(!path_exists(results, RESULTS_MAIL_DUE));
}
END_TEST

/* mail=ADDRESS, --mail-user, and the command's arguments. */
static const char *const addresses[][3] = {
    {"a@site.org", "b@site.org", "-i a@site.org\n"},
    {"", "b@site.org, c@site.org", "-i b@site.org c@site.org\n"},
    {"", "ada", "-i ada@default.org\n"},
    {"a@other.org", "b@other.org", "-i ada@default.org\n"},
    {"-C/x", "b@site.org\nBcc: c@other.org", "-i ada@default.org\n"},
};

START_TEST(the_first_allowed_address_gets_it)
{
    use_policy("when: always, to: '%u@default.org', domains: site.org", SENDMAIL);
    struct job_record record = fixture_record(1);
    JOB_RECORD_SET(record.mail_address, addresses[_i][0]);
    JOB_RECORD_SET(record.mail_user, addresses[_i][1]);
    ck_assert_int_eq(
        mail_job(fixture_job(&record, fixture_run("lmp", 4, 1, NULL), NULL), policy, NULL), 0);
    assert_sent(addresses[_i][2]);
}
END_TEST

START_TEST(a_job_name_stays_text)
{
    use_policy("when: always, max_attachment: 14", SENDMAIL);
    struct job_record record = fixture_record(7);
    JOB_RECORD_SET(record.name, "<s>\u00e9\xff\r\nBcc: x@y =?utf-8?q?=0A?=");
    mail_job(fixture_job(&record, fixture_run("lmp", 4, 1, "hang"), NULL), policy, NULL);
    assert_subject("[mpiprof] Job 7 (<s>\u00e9???Bcc: x@y =_utf-8?q?=0A?=) COMPLETED: "
                   "75% parallel efficiency. A title");
    g_autofree char *message = last_message();
    ck_assert_ptr_null(strstr(strstr(message, "text/html"), "<s>"));
    ck_assert_ptr_null(strstr(message, "filename="));
}
END_TEST

START_TEST(a_failed_mail_is_retried_and_at_last_given_up)
{
    struct error error;
    use_policy("when: always", "echo relay is down >&2; exit 75");
    const char *results = plain_job(1);
    ck_assert_int_eq(mail_job(results, policy, &error), -1);
    assert_contains(error.text, "tried again: /bin/sh failed with code 75: relay is down");
    use_policy("when: always", SENDMAIL);
    ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    assert_sent("-i ada\n");

    use_policy("when: always", "exit 1");
    results = plain_job(2);
    utime(FIXTURE_USER_FOLDER "/2/" RESULTS_MAIL_DUE, &(struct utimbuf){1, 1});
    ck_assert_int_eq(mail_job(results, policy, &error), -1);
    assert_contains(error.text, "given up");
    ck_assert(!path_exists(results, RESULTS_MAIL_DUE) && path_exists(results, RESULTS_REPORT));
}
END_TEST

START_TEST(a_command_that_hangs_or_is_missing_is_an_error)
{
    struct error error;
    char *const none[] = {NULL};
    g_autoptr(GBytes) message = g_bytes_new_static("x", 1);
    use_policy("", "sleep 1000");
    ck_assert_int_eq(delivery_send(&policy->mail.command, none, message, none, 1, &error), -1);
    assert_contains(error.text, "did not finish");
    const struct text_list missing = {(const char *[]){"/nonexistent", NULL}, 1};
    ck_assert_int_eq(delivery_send(&missing, none, message, none, 60, &error), -1);
    assert_contains(error.text, "cannot run /nonexistent");
}
END_TEST

START_TEST(a_sender_that_is_killed_repeats_nothing)
{
    use_policy("when: always",
               "touch started; until [ -e go ]; do sleep 0.01; done; rm go; " SENDMAIL);
    const char *results = plain_job(1);
    pid_t sender = fork();
    if (sender == 0)
        _exit(mail_job(results, policy, NULL));
    while (!path_exists(".", "started"))
        g_usleep(1000);
    kill(sender, SIGKILL);
    waitpid(sender, NULL, 0);
    ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    fixture_write(".", "go", "");
    while (path_exists(results, RESULTS_MAIL_DUE))
        g_usleep(1000);
    assert_sent("-i ada\n");
}
END_TEST

START_TEST(a_task_whose_record_is_damaged_stays_in_the_digest)
{
    use_policy("when: always", SENDMAIL);
    const char *results = NULL;
    for (uint64_t task = 0; task < 2; task++) {
        struct job_record record = fixture_record(100 + task);
        record.array_id = 100;
        record.array_task = task;
        results = fixture_job(&record, fixture_run("lmp", 4, 1, NULL), NULL);
    }
    fixture_write(results, JOB_RECORD_NAME, "");
    ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    ck_assert_int_eq(mail_array(FIXTURE_USER_FOLDER, 100, policy, NULL), 0);
    assert_sent("-i ada\n");
    g_mime_init();
    assert_subject("[mpiprof] Array 100 (melt) 2 of 2 tasks COMPLETED: 75% parallel efficiency");
}
END_TEST

START_TEST(an_array_gets_one_digest_when_all_tasks_are_finished)
{
    use_policy("when: findings", SENDMAIL);
    plain_job(999);
    const char *results = NULL;
    for (uint64_t task = 0; task < 60; task++) {
        struct job_record record = fixture_record(100 + task);
        record.array_id = 100;
        record.array_task = task;
        JOB_RECORD_SET(record.state, task == 3 ? "TIMEOUT" : "COMPLETED");
        results = fixture_job(
            &record, fixture_run("lmp", 4, task == 3 ? 4 : 1, task == 3 ? "hang" : NULL), NULL);
        ck_assert_int_eq(mail_job(results, policy, NULL), 0);
    }
    fixture_remove(results, RESULTS_FINISHED);
    ck_assert_int_eq(mail_array(FIXTURE_USER_FOLDER, 100, policy, NULL), 0);
    assert_sent("");

    fixture_write(results, RESULTS_FINISHED, "");
    for (int i = 0; i < 4; i++) {
        if (fork() == 0)
            _exit(mail_array(FIXTURE_USER_FOLDER, 100, policy, NULL));
    }
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    assert_sent("-i ada\n");
    g_mime_init();
    assert_subject("[mpiprof] Array 100 (melt) 59 of 60 tasks COMPLETED: 74% parallel efficiency");
    g_autofree char *message = last_message();
    ck_assert(g_regex_match_simple("\n +3 +103 +TIMEOUT(?s:.*)and 10 more", message, 0, 0));
    ck_assert(path_exists(FIXTURE_USER_FOLDER "/999", RESULTS_MAIL_DUE));
}
END_TEST

Suite *mail_suite(void);
Suite *mail_suite(void)
{
    Suite *suite = suite_create("mail");
    TCase *tests = tcase_create("mail");
    tcase_add_checked_fixture(tests, store_fixture_create, store_fixture_destroy);
    tcase_add_loop_test(tests, a_mail_goes_once_if_it_is_wanted, 0, G_N_ELEMENTS(occasions));
    tcase_add_loop_test(tests, the_first_allowed_address_gets_it, 0, G_N_ELEMENTS(addresses));
    tcase_add_test(tests, a_job_name_stays_text);
    tcase_add_test(tests, a_failed_mail_is_retried_and_at_last_given_up);
    tcase_add_test(tests, a_command_that_hangs_or_is_missing_is_an_error);
    tcase_add_test(tests, a_sender_that_is_killed_repeats_nothing);
    tcase_add_test(tests, a_task_whose_record_is_damaged_stays_in_the_digest);
    tcase_add_test(tests, an_array_gets_one_digest_when_all_tasks_are_finished);
    suite_add_tcase(suite, tests);
    return suite;
}
