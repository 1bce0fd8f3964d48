/* Finding jobs in the store. */
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/as_owner.h"
#include "aggregator/store/files.h"
#include "aggregator/store/leave_root.h"
#include "aggregator/store/record.h"
#include "aggregator/store/slurm_query.h"
#include "aggregator/store/store.h"
#include "sampler/run/run.h"

#define SETTLE_WAIT_MS 3000
#define SEARCH_SECONDS 60
#define STRAGGLER_SECONDS 5
#define JUST_ENDED_SECONDS 120

static void add_if_owned(GPtrArray *folders, const char *parent, const char *name, uid_t uid)
{
    g_autofree char *path = g_build_filename(parent, name, NULL);
    uid_t owner;
    if (owner_of(path, &owner) && (uid == STORE_ANY_USER || owner == uid))
        g_ptr_array_add(folders, g_steal_pointer(&path));
}

char **store_user_folders(const struct policy *policy, uid_t uid)
{
    GPtrArray *folders = g_ptr_array_new();
    const struct passwd *account = getpwuid(uid == STORE_ANY_USER ? geteuid() : uid);
    if (policy->store != NULL) {
        /* A store has thousands of users, whose folders need not all be examined for one. */
        const char *prefix = uid != STORE_ANY_USER && account != NULL ? account->pw_name : "";
        g_auto(GStrv) names = files_list(policy->store);
        for (char **name = names; *name != NULL; name++) {
            if (g_str_has_prefix(*name, prefix))
                add_if_owned(folders, policy->store, *name, uid);
        }
    } else if (account != NULL) {
        add_if_owned(folders, account->pw_dir, RESULTS_IN_HOME, account->pw_uid);
    }
    g_ptr_array_add(folders, NULL);
    return (char **)g_ptr_array_free(folders, FALSE);
}

char **store_jobs(const char *user_folder)
{
    char **jobs = files_list(user_folder), **kept = jobs;
    for (char **name = jobs; *name != NULL; name++) {
        g_autofree char *owned = *name;
        if (g_ascii_isdigit(owned[0]))
            *kept++ = g_build_filename(user_folder, owned, NULL);
    }
    *kept = NULL;
    return jobs;
}

char **store_missing_nodes(const char *results)
{
    g_autofree char *pending = g_build_filename(results, RESULTS_PENDING, NULL);
    char **names = files_list(pending), **kept = names;
    for (char **name = names; *name != NULL; name++) {
        char *job_id = strrchr(*name, '.');
        if (job_id != NULL)
            *job_id = '\0';
        if (kept > names && strcmp(kept[-1], *name) == 0)
            g_free(*name);
        else
            *kept++ = *name;
    }
    *kept = NULL;
    return names;
}

void store_await_nodes(const char *results)
{
    struct job_record record;
    if (job_record_read(results, &record, NULL) < 0 || record.state[0] == '\0' ||
        (uint64_t)time(NULL) > record.ended + JUST_ENDED_SECONDS ||
        path_exists(results, RESULTS_FINISHED))
        return;
    const gint64 deadline = g_get_monotonic_time() + STRAGGLER_SECONDS * G_TIME_SPAN_SECOND;
    while (path_exists(results, RESULTS_PENDING) && g_get_monotonic_time() < deadline)
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
}

struct search {
    const char *job; /* NULL for any */
    char *found;
    uint64_t found_started;
};

static bool names_array_task(const char *job, const struct job_record *record)
{
    char name[64];
    snprintf(name, sizeof name, "%" G_GUINT64_FORMAT "_%" G_GUINT64_FORMAT, record->array_id,
             record->array_task);
    return record->array_id != 0 && strcmp(job, name) == 0;
}

/* "7" names the folders 7, 7.2, ...; "7.1" names just the folder 7. */
static bool names_folder(const char *job, const char *name)
{
    if (g_str_has_prefix(job, name))
        return job[strlen(name)] == '\0' || strcmp(job + strlen(name), ".1") == 0;
    return g_str_has_prefix(name, job) && name[strlen(job)] == '.';
}

static void search_user_folder(struct search *search, const char *user_folder)
{
    bool by_task = search->job != NULL && strchr(search->job, '_') != NULL;
    g_auto(GStrv) jobs = store_jobs(user_folder);
    for (char **path = jobs; *path != NULL; path++) {
        struct job_record record;
        if (search->job != NULL && !by_task && !names_folder(search->job, strrchr(*path, '/') + 1))
            continue;
        int outcome = record_read_or_recover(*path, &record, NULL);
        /* Folders come in order of id and attempt, which has to do for a start that is unknown. */
        if (outcome == RECORD_STANDS_IN)
            record.started = search->found_started;
        if (outcome < 0 || (by_task && !names_array_task(search->job, &record)) ||
            record.started < search->found_started)
            continue;
        g_free(search->found);
        search->found = g_strdup(*path);
        search->found_started = record.started;
    }
}

static char *search_store(const struct policy *policy, uid_t uid, const char *job)
{
    struct search search = {.job = job};
    g_auto(GStrv) folders = store_user_folders(policy, uid);
    for (char **folder = folders; *folder != NULL; folder++)
        search_user_folder(&search, *folder);
    return search.found;
}

/* Answers with the job's path, if the owner has it. */
static int tell_if_found(const struct owner *owner, const void *job, GString *answer,
                         struct error *error G_GNUC_UNUSED)
{
    struct search search = {.job = job};
    for (guint i = 0; i < owner->folders->len; i++)
        search_user_folder(&search, owner->folders->pdata[i]);
    g_string_assign(answer, search.found != NULL ? search.found : "");
    g_free(search.found);
    return 0;
}

static GPtrArray *readable_owners(const struct policy *policy)
{
    g_auto(GStrv) folders = store_user_folders(policy, STORE_ANY_USER);
    g_autoptr(GPtrArray) readable = g_ptr_array_new();
    for (char **folder = folders; *folder != NULL; folder++) {
        if (geteuid() == 0 || access(*folder, R_OK | X_OK) == 0)
            g_ptr_array_add(readable, *folder);
    }
    g_ptr_array_add(readable, NULL);
    return owners_of((char **)readable->pdata);
}

/* Finds whose job it is, or leaves STORE_ANY_USER. Anyone can make a folder with another's job id
 * and any dates, so of several users none is preferred. */
static int find_owner(const struct policy *policy, const char *job, uid_t *uid, struct error *error)
{
    unsigned holders = 0;
    g_autoptr(GString) paths = g_string_new(NULL);
    g_autoptr(GPtrArray) owners = readable_owners(policy);
    as_owners(owners, &(struct owner_work){tell_if_found, job, SEARCH_SECONDS, SEARCH_SECONDS});
    *uid = STORE_ANY_USER;
    for (guint i = 0; i < owners->len; i++) {
        const struct owner *owner = owners->pdata[i];
        gsize length = 0;
        const char *path = owner->answer != NULL ? g_bytes_get_data(owner->answer, &length) : NULL;
        if (length == 0)
            continue;
        holders++;
        *uid = owner->uid;
        g_string_append_printf(paths, " %.*s", (int)length, path);
    }
    if (holders > 1)
        return error_set(error, "several users have a job %s; name one:%s", job, paths->str);
    return 0;
}

static char *find_in_store(const struct policy *policy, const char *job, struct error *error)
{
    uid_t owner;
    char *found = search_store(policy, geteuid(), job != NULL ? job : getenv("SLURM_JOB_ID"));
    if (found == NULL && job == NULL) {
        found = search_store(policy, geteuid(), NULL);
    } else if (found == NULL) {
        if (find_owner(policy, job, &owner, error) < 0 ||
            (owner != STORE_ANY_USER && leave_root_for(owner, error) < 0))
            return NULL;
        found = owner != STORE_ANY_USER ? search_store(policy, owner, job) : NULL;
    }
    const char *store = policy->store != NULL ? policy->store : "~/" RESULTS_IN_HOME;
    if (found == NULL && job == NULL)
        error_set(error, "you have no profiled job in %s: name a results folder or a report",
                  store);
    else if (found == NULL)
        error_set(error, "there are no results of job %s in %s that you may read", job, store);
    return found;
}

static char *absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);
}

/* srun returns a moment before its job's nodes hear that the job has ended. */
static void catch_up(char *results)
{
    struct job_record record;
    bool over;
    if (!path_exists(results, RESULTS_PENDING) || !store_is_own(results))
        return;
    if (job_record_read(results, &record, NULL) == 0 && record.state[0] == '\0')
        slurm_query_settle(&results, 1, SETTLE_WAIT_MS, &over, NULL);
    store_await_nodes(results);
}

bool store_is_own(const char *results)
{
    struct stat status;
    return stat(results, &status) == 0 && status.st_uid == geteuid();
}

static bool is_results_or_file(const char *path)
{
    return path_exists(path, JOB_RECORD_NAME) || path_exists(path, RESULTS_NODES) ||
           path_exists(path, RESULTS_REPORT) || g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

char *store_resolve(const char *job, const char *policy_path, struct error *error)
{
    char *path = NULL;
    bool is_id = job == NULL || g_regex_match_simple("^[0-9]+([._][0-9]+)?$", job, 0, 0);
    /* An id is also a path in the current folder, which may be a user's. */
    bool is_path = job != NULL && (!is_id || path_exists(".", job));
    if (is_path && leave_root_to_read(job, error) < 0)
        return NULL;
    if (is_path && is_results_or_file(job)) {
        path = absolute(job);
    } else if (is_id) {
        struct policy *policy = policy_load(policy_path, error);
        path = policy != NULL ? find_in_store(policy, job, error) : NULL;
        policy_destroy(policy);
        /* Even root's own job may be a link to a place that is not root's. */
        if (path != NULL && leave_root_to_read(path, error) < 0)
            g_clear_pointer(&path, g_free);
    } else if (access(job, R_OK) < 0) {
        error_set(error, "%s: %m", job);
    } else {
        error_set(error, "%s holds no results of mpiprof", job);
    }
    if (path != NULL) {
        run_pack_leftovers(path);
        catch_up(path);
    }
    return path;
}
