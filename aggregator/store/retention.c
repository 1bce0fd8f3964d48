#include "aggregator/store/retention.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "aggregator/store/files.h"
#include "aggregator/store/raw_data.h"
#include "aggregator/store/store.h"

static double seconds_since_change(const struct stat *status)
{
    return MAX(0, (double)g_get_real_time() / 1e6 - (double)status->st_mtim.tv_sec -
                      (double)status->st_mtim.tv_nsec / 1e9);
}

/* Users keep folders of their own among their jobs, with names such as "2026". */
static bool looks_like_a_job(const char *results)
{
    static const char *const parts[] = {
        JOB_RECORD_NAME, RESULTS_REPORT, RESULTS_PAGE,     RESULTS_NODES,     RESULTS_PENDING,
        RESULTS_LOCK,    RESULTS_KEEP,   RESULTS_MAIL_DUE, RESULTS_INDEX_DUE, NULL};
    if (!g_regex_match_simple("/[0-9]+(\\.[0-9]+)?$", results, 0, 0))
        return false;
    if (g_file_test(results, G_FILE_TEST_IS_SYMLINK))
        return true;
    g_auto(GStrv) names = files_list(results);
    char **name = names;
    while (*name != NULL && g_strv_contains(parts, *name))
        name++;
    return *name == NULL;
}

double retention_age(const char *results)
{
    g_autofree char *mark = g_build_filename(results, RESULTS_FINISHED, NULL);
    struct stat status;
    struct job_record record;
    if (stat(mark, &status) == 0)
        return seconds_since_change(&status);
    bool hopeless = job_record_read(results, &record, NULL) < 0 &&
                    (errno == ENOENT || errno == EBADMSG || errno == ELOOP) &&
                    looks_like_a_job(results);
    return hopeless && lstat(results, &status) == 0 ? seconds_since_change(&status) : -1;
}

int store_keep(const char *results, bool keep, struct error *error)
{
    if (!path_exists(results, JOB_RECORD_NAME) || !store_is_own(results))
        return error_set(error, "%s is not a results folder of yours", results);
    g_autofree char *mark = g_build_filename(results, RESULTS_KEEP, NULL);
    return keep ? path_touch(results, RESULTS_KEEP, error) : path_remove(mark, error);
}

static bool is_kept(const char *results)
{
    return path_exists(results, RESULTS_KEEP) || files_are_protected(results);
}

static bool is_spared(const char *results)
{
    return is_kept(results) || path_exists(results, RESULTS_MAIL_DUE);
}

static int expire_raw_data(const char *results, struct error *error)
{
    if (g_file_test(results, G_FILE_TEST_IS_SYMLINK) || !path_exists(results, RESULTS_NODES) ||
        !path_exists(results, RESULTS_FINISHED) || files_stays_locked(results))
        return 0;
    return files_while_locked(results, raw_data_expire, error);
}

static bool exceeds(double age, uint64_t limit_ns)
{
    return limit_ns != 0 && age > (double)limit_ns / 1e9;
}

int retention_expire(const char *results, const struct retention_policy *policy,
                     struct error *error)
{
    double age = retention_age(results);
    if (exceeds(age, policy->reports_ns) && !is_spared(results))
        return path_remove(results, error) < 0 ? -1 : 1;
    if (exceeds(age, policy->raw_ns) && !is_spared(results))
        return expire_raw_data(results, error);
    return 0;
}

struct candidate {
    const char *results;
    double age;
};

static int oldest_first(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    return (first->age < second->age) - (first->age > second->age);
}

static GArray *find_candidates(char *const *jobs)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (; *jobs != NULL; jobs++) {
        struct candidate candidate = {*jobs, retention_age(*jobs)};
        if (candidate.age >= 0 && !is_spared(*jobs) && !g_file_test(*jobs, G_FILE_TEST_IS_SYMLINK))
            g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, oldest_first);
    return candidates;
}

static int free_by(int (*removal)(const char *results, struct error *error),
                   const GArray *candidates, int64_t *wanted, struct error *error)
{
    int result = 0;
    for (guint i = 0; i<candidates->len && * wanted> 0; i++) {
        const char *results = g_array_index(candidates, struct candidate, i).results;
        *wanted -= (int64_t)files_size(results);
        result |= removal(results, error);
        *wanted += (int64_t)files_size(results);
    }
    return result;
}

/* Once all raw data that can go has gone, the rest is of jobs that run, owe a mail or are locked.
 */
static uint64_t raw_data_in_use(char *const *jobs)
{
    uint64_t bytes = 0;
    for (; *jobs != NULL; jobs++) {
        g_autofree char *nodes = g_build_filename(*jobs, RESULTS_NODES, NULL);
        if (path_exists(*jobs, RESULTS_NODES) && !is_kept(*jobs) &&
            !g_file_test(*jobs, G_FILE_TEST_IS_SYMLINK) &&
            (path_exists(*jobs, RESULTS_FINISHED) || retention_age(*jobs) < 0))
            bytes += files_size(nodes);
    }
    return bytes;
}

int retention_free(char *const *jobs, uint64_t bytes, uint64_t *deferred, struct error *error)
{
    g_autoptr(GArray) candidates = find_candidates(jobs);
    int64_t wanted = (int64_t)bytes;
    int result = free_by(expire_raw_data, candidates, &wanted, error);
    *deferred = wanted > 0 ? raw_data_in_use(jobs) : 0;
    wanted -= (int64_t)*deferred;
    return free_by(path_remove, candidates, &wanted, error) | result;
}

static int ascending(const void *a, const void *b)
{
    const uint64_t *first = a, *second = b;
    return (*first > *second) - (*first < *second);
}

uint64_t retention_fair_share(uint64_t *held, size_t users, uint64_t cap)
{
    if (users > 0)
        qsort(held, users, sizeof *held, ascending);
    for (size_t i = 0; i < users; i++) {
        uint64_t share = cap / (users - i);
        if (held[i] > share)
            return share;
        cap -= held[i];
    }
    return UINT64_MAX;
}
