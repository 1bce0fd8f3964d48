/* From a job's bundles to its report, index line and mail, once. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/aggregate.h"
#include "aggregator/html/html.h"
#include "aggregator/json.h"
#include "aggregator/mail/mail.h"
#include "aggregator/site/index.h"
#include "aggregator/store/files.h"
#include "aggregator/store/raw_data.h"
#include "aggregator/store/record.h"
#include "aggregator/store/slurm_query.h"
#include "aggregator/store/store.h"

static int write_report(const char *results, struct error *error)
{
    struct job_record record = {0};
    struct error damage;
    int outcome = path_exists(results, JOB_RECORD_NAME)
                      ? record_read_or_recover(results, &record, &damage)
                      : 0;
    if (outcome < 0)
        return error_set(error, "%s", damage.text);
    json_auto_t *job = record_as_json(&record);
    if (outcome == RECORD_STANDS_IN) {
        error_set(&damage,
                  "%s: the job's name, state and limits are those of an earlier report, "
                  "or not known",
                  damage.text);
        json_object_set_new(job, "problems", json_pack("[o]", json_text(damage.text)));
    }
    bool slurm_job_ended = record.id != 0 ? record.state[0] != '\0' : outcome == RECORD_STANDS_IN;
    g_auto(GStrv) missing = slurm_job_ended ? store_missing_nodes(results) : NULL;
    return aggregate(results, job, (const char *const *)missing, error);
}

static int write_page(const char *results, struct error *error)
{
    g_autofree char *path = g_build_filename(results, RESULTS_REPORT, NULL);
    g_autofree char *page = html_page_of_report(path, &SELECT_EVERYTHING, error);
    return page != NULL ? files_write(results, RESULTS_PAGE, page, error) : -1;
}

/* Under the lock. */
static int renew_report(const char *results, struct error *error)
{
    if (raw_data_recover(results, error) < 0)
        return -1;
    if (!raw_data_is_unreported(results))
        return 0;
    g_autofree char *stamp = raw_data_stamp(results);
    if (path_exists(results, RESULTS_FINISHED) && path_touch(results, RESULTS_INDEX_DUE, error) < 0)
        return -1;
    if (write_report(results, error) < 0 || write_page(results, error) < 0)
        return -1;
    return raw_data_mark_reported(results, stamp, error);
}

char *store_report(const char *resolved, struct error *error)
{
    if (!g_file_test(resolved, G_FILE_TEST_IS_DIR))
        return g_strdup(resolved);
    bool has_report = path_exists(resolved, RESULTS_REPORT);
    bool may_write = store_is_own(resolved) && access(resolved, W_OK) == 0;
    if (!may_write && !has_report) {
        error_set(error, "%s has no report yet, and only its owner can write one there", resolved);
        return NULL;
    }
    if (may_write && raw_data_is_unreported(resolved)) {
        int lock = files_lock(resolved, error);
        if (lock < 0)
            return NULL;
        int result = renew_report(resolved, error);
        close(lock);
        if (result < 0)
            return NULL;
    }
    return g_build_filename(resolved, RESULTS_REPORT, NULL);
}

/* The job's path under STORE/USER, which for dir=PATH is a link. NULL if it has none. */
static char *find_entry(const char *results, uint64_t id, const struct policy *policy)
{
    struct stat wanted, found;
    if (id == 0 || stat(results, &wanted) < 0)
        return NULL;
    g_autofree char *prefix = g_strdup_printf("%" G_GUINT64_FORMAT, id);
    g_auto(GStrv) folders = store_user_folders(policy, geteuid());
    g_autofree char *parent = g_path_get_dirname(results);
    if (g_strv_contains((const char *const *)folders, parent))
        return g_strdup(results);
    for (char **folder = folders; *folder != NULL; folder++) {
        g_auto(GStrv) jobs = store_jobs(*folder);
        for (char **job = jobs; *job != NULL; job++) {
            if (g_str_has_prefix(strrchr(*job, '/') + 1, prefix) && stat(*job, &found) == 0 &&
                found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino)
                return g_strdup(*job);
        }
    }
    return NULL;
}

/* Under the lock. Mail is sent only for a finished job, so it can become due only once. */
static int conclude(const char *results, const char *entry, struct error *error)
{
    if (renew_report(results, error) < 0)
        return -1;
    bool first = !path_exists(results, RESULTS_FINISHED);
    if (!first && !path_exists(results, RESULTS_INDEX_DUE))
        return 0;
    if (entry != NULL && index_add(entry, error) < 0)
        return -1;
    if (first && (path_touch(results, RESULTS_MAIL_DUE, error) < 0 ||
                  path_touch(results, RESULTS_FINISHED, error) < 0))
        return -1;
    g_autofree char *due = g_build_filename(results, RESULTS_INDEX_DUE, NULL);
    return path_remove(due, error);
}

static int send_mail(const char *results, const char *entry, const struct job_record *record,
                     const struct policy *policy, enum store_caller caller, struct error *error)
{
    if (caller == STORE_ON_NODE && policy->mail.send != POLICY_ON_NODE)
        return 0;
    if (mail_job(results, policy, error) < 0)
        return -1;
    /* The sweep asks once for each array, not for each task. */
    if (caller == STORE_IN_SWEEP || record->array_id == 0 || entry == NULL ||
        !path_exists(results, RESULTS_MAIL_DUE) || !slurm_query_array_is_over(record->array_id))
        return 0;
    g_autofree char *user_folder = g_path_get_dirname(entry);
    return mail_array(user_folder, record->array_id, policy, error);
}

int store_finish(const char *results, const struct policy *policy, enum store_caller caller,
                 struct error *error)
{
    struct job_record record;
    if (record_read_or_recover(results, &record, error) < 0)
        return -1;
    if (record.state[0] == '\0')
        return error_set(error, "the job of %s has not ended", results);
    if (results_discard_if_unused(results, &record))
        return 0;
    g_autofree char *entry = find_entry(results, record.id, policy);
    int lock = files_lock(results, error);
    if (lock < 0)
        return -1;
    int result = conclude(results, entry, error);
    close(lock);
    return result < 0 ? -1 : send_mail(results, entry, &record, policy, caller, error);
}
