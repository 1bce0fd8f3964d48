/* Whether a mail is wanted, who gets it, and that it goes once. */
#include "aggregator/mail/mail.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/mail/delivery.h"
#include "aggregator/mail/digest.h"
#include "aggregator/report.h"
#include "aggregator/store/files.h"
#include "aggregator/store/record.h"
#include "aggregator/store/store.h"
#include "common/log.h"
#include "policies/quantity.h"

#define DIGEST_LOCK ".mail-lock"
#define MAX_RECIPIENTS 8

/* What decides whether a job, or all tasks of an array together, get a mail. */
struct grounds {
    bool asked, profiled, findings;
    bool lacks_nodes; /* whose data may yet come, and be grounds */
    double seconds;
};

static void add_grounds(struct grounds *grounds, const struct job_record *record, json_t *report)
{
    const json_t *runs = json_object_get(report, "runs");
    grounds->asked |= record->mail == SPEC_MAIL_YES;
    grounds->profiled |= record->requested != 0;
    grounds->lacks_nodes |=
        json_array_size(json_object_get(json_object_get(report, "job"), "missing_nodes")) > 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        grounds->profiled |= json_is_object(json_object_get(run, "mpi"));
        grounds->findings |= json_array_size(json_object_get(run, "findings")) > 0;
    }
    bool timed = record->started > 0 && record->ended > record->started;
    grounds->seconds += fmax(timed ? (double)(record->ended - record->started) : 0,
                             json_get_number(json_object_get(report, "job"), "seconds"));
}

/* This much is known without the report. */
static bool may_be_wanted(const struct job_record *record, const struct mail_policy *mail)
{
    return mail->when != MAIL_NEVER && record->mail != SPEC_MAIL_NO &&
           (mail->when != MAIL_REQUESTED || record->mail == SPEC_MAIL_YES);
}

static bool is_wanted(struct grounds grounds, const struct mail_policy *mail)
{
    return grounds.profiled && grounds.seconds * NS_PER_SECOND >= (double)mail->min_runtime_ns &&
           (grounds.asked || grounds.findings || mail->when == MAIL_ALWAYS);
}

static void add_recipients(GPtrArray *recipients, const char *list, const struct policy *policy)
{
    g_auto(GStrv) addresses = g_strsplit(list, ",", -1);
    for (char **address = addresses; *address != NULL && recipients->len < MAX_RECIPIENTS;
         address++) {
        struct error refusal;
        if (policy_check_address(policy, g_strstrip(*address), &refusal) == 0)
            g_ptr_array_add(recipients, g_strdup(*address));
        else
            log_warning("%s", refusal.text);
    }
}

/* An address that the site refuses gives way to the next choice. May be empty. */
static char **recipients_of(const struct job_record *record, const struct policy *policy)
{
    GPtrArray *recipients = g_ptr_array_new();
    add_recipients(recipients, record->mail_address, policy);
    /* Without --mail-user, Slurm fills in the user's name. */
    if (recipients->len == 0 && !g_str_equal(record->mail_user, record->user))
        add_recipients(recipients, record->mail_user, policy);
    char address[MAIL_ADDRESS_SIZE];
    policy_expand(policy->mail.to, &(struct job_facts){.id = record->id, .user = record->user},
                  address, sizeof address);
    if (recipients->len == 0 && mail_address_is_valid(address))
        g_ptr_array_add(recipients, g_strdup(address));
    g_ptr_array_add(recipients, NULL);
    return (char **)g_ptr_array_free(recipients, FALSE);
}

static int drop_marks(char *const *marks)
{
    for (; *marks != NULL; marks++)
        unlink(*marks);
    return 0;
}

static bool may_wait(char *const *marks)
{
    struct stat status;
    return stat(marks[0], &status) == 0 && time(NULL) - status.st_mtime < MAIL_RETRY_DAYS * 86400;
}

static int send_nothing(struct grounds grounds, char *const *marks)
{
    return grounds.lacks_nodes && may_wait(marks) ? 0 : drop_marks(marks);
}

/* Completes the error of a mail that did not go. */
static int fail_or_give_up(char *const *marks, struct error *error)
{
    if (may_wait(marks))
        return error_set(error, "the mail was not sent, and will be tried again: %s", error->text);
    drop_marks(marks);
    return error_set(error, "the mail was given up after %d days: %s", MAIL_RETRY_DAYS,
                     error->text);
}

/* Clears the letter. */
static int post(struct letter *letter, const struct job_record *record, const struct policy *policy,
                char *const *marks, struct error *error)
{
    g_auto(GStrv) recipients = recipients_of(record, policy);
    g_autofree char *sender = letter_sender(&policy->mail, record->user);
    g_autoptr(GBytes) message = letter_as_message(letter, sender, recipients);
    letter_clear(letter);
    if (recipients[0] == NULL) {
        drop_marks(marks);
        return error_set(error, "no mail was sent: the user has no usable address");
    }
    if (delivery_send(&policy->mail.command, recipients, message, marks, DELIVERY_TIMEOUT_SECONDS,
                      error) != 0)
        return fail_or_give_up(marks, error);
    log_debug("mailed the report to %s", recipients[0]);
    return 0;
}

static json_t *load_report(const char *results, struct error *error)
{
    g_autofree char *path = g_build_filename(results, RESULTS_REPORT, NULL);
    return report_load(path, 0, error);
}

static int mail_locked_job(const char *results, char *mark, const struct policy *policy,
                           struct error *error)
{
    char *const marks[] = {mark, NULL};
    struct job_record record;
    int outcome = record_read_or_recover(results, &record, error);
    if (outcome < 0)
        return fail_or_give_up(marks, error);
    if (policy->mail.when == MAIL_NEVER || (outcome == 0 && !may_be_wanted(&record, &policy->mail)))
        return drop_marks(marks);
    if (record.array_id != 0)
        return 0;
    if (outcome == RECORD_STANDS_IN) {
        drop_marks(marks);
        return error_set(error, "no mail was sent, since %s", error->text);
    }
    g_autoptr(json_t) report = load_report(results, error);
    if (report == NULL)
        return fail_or_give_up(marks, error);
    struct grounds grounds = {0};
    add_grounds(&grounds, &record, report);
    if (!is_wanted(grounds, &policy->mail))
        return send_nothing(grounds, marks);
    struct letter letter = {0};
    letter_for_job(&letter, results, &record, report, policy->mail.max_attachment);
    return post(&letter, &record, policy, marks, error);
}

int mail_job(const char *results, const struct policy *policy, struct error *error)
{
    g_autofree char *mark = g_build_filename(results, RESULTS_MAIL_DUE, NULL);
    int lock = open(mark, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (lock < 0)
        return errno == ENOENT ? 0 : error_set(error, "cannot open %s: %m", mark);
    /* Whoever holds the lock is sending it, and whoever held it may have sent it. */
    bool ours = (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
                path_exists(results, RESULTS_MAIL_DUE);
    struct error cause;
    int status = ours ? mail_locked_job(results, mark, policy, &cause) : 0;
    close(lock);
    return status == 0 ? 0 : error_set(error, "%s", cause.text);
}

/* The array's tasks whose mail is due, or none while any task is unfinished. */
static GPtrArray *due_tasks(const char *user_folder, uint64_t array_id)
{
    GPtrArray *tasks = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) jobs = store_jobs(user_folder);
    for (char **job = jobs; *job != NULL; job++) {
        /* In this order, since a job gets its mail mark before it is marked finished. */
        bool finished = path_exists(*job, RESULTS_FINISHED);
        struct job_record record;
        if ((finished && !path_exists(*job, RESULTS_MAIL_DUE)) ||
            record_read_or_recover(*job, &record, NULL) < 0 || record.array_id != array_id)
            continue;
        if (!finished) {
            g_ptr_array_set_size(tasks, 0);
            break;
        }
        g_ptr_array_add(tasks, g_strdup(*job));
    }
    return tasks;
}

static int mail_locked_array(const GPtrArray *tasks, const struct policy *policy,
                             struct error *error)
{
    g_autoptr(GPtrArray) marks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) lines = g_string_new(NULL);
    struct job_record record, last = {0};
    struct grounds grounds = {0};
    for (guint i = 0; i < tasks->len; i++) {
        const char *results = tasks->pdata[i];
        g_ptr_array_add(marks, g_build_filename(results, RESULTS_MAIL_DUE, NULL));
        int outcome = record_read_or_recover(results, &record, NULL);
        if (outcome < 0 || (outcome == 0 && !may_be_wanted(&record, &policy->mail)))
            continue;
        /* A task without a readable report is still listed, with no figures. */
        g_autoptr(json_t) report = load_report(results, NULL);
        summary_write(lines, strrchr(results, '/') + 1, &record, report);
        /* Only a sound record knows the user's wishes and address. */
        if (outcome == RECORD_STANDS_IN)
            continue;
        add_grounds(&grounds, &record, report);
        last = record;
    }
    g_ptr_array_add(marks, NULL);
    if (!is_wanted(grounds, &policy->mail))
        return send_nothing(grounds, (char **)marks->pdata);
    g_autoptr(GPtrArray) summaries = summary_parse_all(lines->str);
    struct letter letter = {0};
    letter_for_array(&letter, &last, summaries);
    return post(&letter, &last, policy, (char **)marks->pdata, error);
}

int mail_array(const char *user_folder, uint64_t array_id, const struct policy *policy,
               struct error *error)
{
    int lock = files_open_lock(user_folder, DIGEST_LOCK, error);
    if (lock < 0)
        return -1;
    /* Waits: the holder may be at another array, or may have missed our task. */
    TEMP_FAILURE_RETRY(flock(lock, LOCK_EX));
    g_autoptr(GPtrArray) tasks = due_tasks(user_folder, array_id);
    struct error cause;
    int status = tasks->len > 0 ? mail_locked_array(tasks, policy, &cause) : 0;
    close(lock);
    return status == 0 ? 0 : error_set(error, "%s", cause.text);
}
