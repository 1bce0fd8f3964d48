#include "aggregator/store/upkeep.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/mail/mail.h"
#include "aggregator/site/index.h"
#include "aggregator/store/files.h"
#include "aggregator/store/raw_data.h"
#include "aggregator/store/record.h"
#include "aggregator/store/retention.h"
#include "aggregator/store/slurm_query.h"
#include "aggregator/store/store.h"
#include "common/log.h"

#define DAY (24 * 3600)
#define SLURM_WAIT_MS 120000
/* Older jobs are opened only if a mark in their folder asks for it, which keeps a sweep cheap. */
#define RECENT_SECONDS (7 * DAY)

/* One pass over one folder of a user's. */
struct pass {
    const struct policy *policy;
    const char *folder;
    GHashTable *arrays; /* ids of those that owe a digest */
    unsigned failures;
};

static void check(struct pass *pass, int result, const struct error *error)
{
    if (result < 0) {
        log_error("%s", error->text);
        pass->failures++;
    }
}

/* A node that is thought lost may yet be writing. */
static int merge(const char *results, struct error *error)
{
    if (path_exists(results, RESULTS_PENDING) && retention_age(results) < DAY)
        return 0;
    return files_while_locked(results, raw_data_merge, error);
}

static int finish_and_merge(const char *results, const struct policy *policy, struct error *error)
{
    int result = store_finish(results, policy, STORE_IN_SWEEP, error);
    if (path_exists(results, RESULTS_FINISHED) && merge(results, result == 0 ? error : NULL) < 0)
        return -1;
    return result;
}

static bool is_known_to_be_over(const char *results, const struct job_record *record)
{
    return record->state[0] != '\0' &&
           (!path_exists(results, RESULTS_PENDING) || path_exists(results, RESULTS_FINISHED));
}

int upkeep_job(char *results, const struct policy *policy, struct error *error)
{
    struct job_record record;
    if (!store_is_own(results))
        return error_set(error, "%s is another user's", results);
    if (record_read_or_recover(results, &record, error) < 0)
        return -1;
    bool over = is_known_to_be_over(results, &record);
    if (!over && slurm_query_settle(&results, 1, SLURM_WAIT_MS, &over, error) < 0)
        return -1;
    if (!over)
        return error_set(error, "the job of %s has not ended", results);
    if (record.state[0] == '\0')
        store_await_nodes(results); /* else store_resolve() has */
    return finish_and_merge(results, policy, error);
}

static void finish(struct pass *pass, const char *results)
{
    struct error error;
    struct job_record record;
    if (files_stays_locked(results)) {
        log_info("%s is in use, and is left for the next sweep", results);
        return;
    }
    store_await_nodes(results);
    int result = finish_and_merge(results, pass->policy, &error);
    /* The last node of a job without MPI takes the folder away. */
    if (path_exists(results, JOB_RECORD_NAME) || errno != ENOENT)
        check(pass, result, &error);
    if (path_exists(results, RESULTS_MAIL_DUE) &&
        record_read_or_recover(results, &record, NULL) >= 0 && record.array_id != 0)
        g_hash_table_add(pass->arrays, GSIZE_TO_POINTER(record.array_id));
}

static bool needs_a_look(const char *results)
{
    return !path_exists(results, RESULTS_FINISHED) || retention_age(results) < RECENT_SECONDS ||
           path_exists(results, RESULTS_PENDING) || path_exists(results, RESULTS_MAIL_DUE) ||
           path_exists(results, RESULTS_INDEX_DUE);
}

static void finish_jobs(struct pass *pass, char **jobs)
{
    struct error error;
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new();
    for (; *jobs != NULL; jobs++) {
        struct job_record record;
        if (!needs_a_look(*jobs) || !path_exists(*jobs, JOB_RECORD_NAME) || !store_is_own(*jobs) ||
            files_are_protected(*jobs))
            continue;
        if (record_read_or_recover(*jobs, &record, &error) < 0)
            log_warning("%s", error.text);
        else if (is_known_to_be_over(*jobs, &record))
            finish(pass, *jobs);
        else if (record.id != 0)
            g_ptr_array_add(doubtful, *jobs);
    }
    char **asked = (char **)doubtful->pdata;
    g_autofree bool *over = g_new0(bool, doubtful->len + 1);
    check(pass, slurm_query_settle(asked, doubtful->len, SLURM_WAIT_MS, over, &error), &error);
    for (guint i = 0; i < doubtful->len; i++) {
        if (over[i] && path_exists(asked[i], JOB_RECORD_NAME))
            finish(pass, asked[i]);
    }
}

static void send_digest(void *id, void *value G_GNUC_UNUSED, void *data)
{
    struct pass *pass = data;
    struct error error;
    if (slurm_query_array_is_over(GPOINTER_TO_SIZE(id)))
        check(pass, mail_array(pass->folder, GPOINTER_TO_SIZE(id), pass->policy, &error), &error);
}

/* An srun that was killed could not take its own away. */
static void remove_old_deposits(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (g_str_has_prefix(name, RESULTS_DEPOSIT_PREFIX) && lstat(path, &status) == 0 &&
            status.st_mtime + DAY < time(NULL))
            unlink(path);
    }
}

static void expire_jobs(struct pass *pass, char **jobs)
{
    const struct retention_policy *retention = &pass->policy->retention;
    struct error error;
    bool any_gone = false;
    for (; *jobs != NULL && (retention->reports_ns != 0 || retention->raw_ns != 0); jobs++) {
        int gone = retention_expire(*jobs, retention, &error);
        check(pass, gone, &error);
        any_gone |= gone == 1;
    }
    if (any_gone)
        check(pass, index_refresh(pass->folder, &error), &error);
    remove_old_deposits(pass->folder);
}

int upkeep_folder(const char *user_folder, const struct policy *policy, struct error *error)
{
    g_autoptr(GHashTable) arrays = g_hash_table_new(NULL, NULL);
    struct pass pass = {.policy = policy, .folder = user_folder, .arrays = arrays};
    /* The site may have named the group after this user's last job. */
    if (policy->store != NULL && policy->admin_group != NULL)
        results_admit_group(user_folder, policy->admin_group);
    g_auto(GStrv) jobs = store_jobs(user_folder);
    finish_jobs(&pass, jobs);
    g_hash_table_foreach(arrays, send_digest, &pass);
    expire_jobs(&pass, jobs);
    return pass.failures == 0 ? 0 : error_set(error, "%s is not fully swept", user_folder);
}
