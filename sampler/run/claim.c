#include "sampler/run/claim.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/files.h"
#include "aggregator/store/raw_data.h"
#include "sampler/collector/presence.h"

#define LAUNCH_NAME "launch"

/* The record goes last: it is what marks the others as ours. */
static const char *const result_names[] = {
    LAUNCH_NAME,      RESULTS_NODES,     RESULTS_REPORT,  RESULTS_PAGE,    RESULTS_FINISHED,
    RESULTS_MAIL_DUE, RESULTS_INDEX_DUE, RESULTS_PENDING, PRESENCE_FOLDER, JOB_RECORD_NAME,
};

uint64_t claim_holder(const char *results)
{
    g_autofree char *path = g_build_filename(results, LAUNCH_NAME, NULL);
    g_autofree char *stamp = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(path, &stamp, NULL, NULL))
        return 0;
    return g_ascii_strtoull(stamp, NULL, 16);
}

static bool is_written_by_collectors(const char *name)
{
    return g_str_equal(name, RESULTS_NODES) || g_str_equal(name, PRESENCE_FOLDER);
}

static enum claim make_room(const char *results, enum claim_mode mode, struct error *error)
{
    struct job_record earlier;
    bool holds_results = job_record_read(results, &earlier, NULL) == 0;
    if (holds_results && mode == CLAIM_REPLACING)
        raw_data_recover(results, NULL); /* or a later one would bring the old bundles back */
    for (size_t i = 0; i < G_N_ELEMENTS(result_names); i++) {
        g_autofree char *path = g_build_filename(results, result_names[i], NULL);
        if (!path_exists(results, result_names[i]) ||
            (mode == CLAIM_RESTORING && is_written_by_collectors(result_names[i])))
            continue;
        if (!holds_results) {
            error_set(error, "%s is in the way, and is no result: choose another folder", path);
            return CLAIM_OCCUPIED;
        }
        if (mode != CLAIM_REPLACING) {
            error_set(error,
                      "%s holds results already: choose another folder, or replace them "
                      "with -f",
                      results);
            return CLAIM_OCCUPIED;
        }
        if (path_remove(path, error) != 0)
            return CLAIM_UNWRITABLE;
    }
    return CLAIM_TAKEN;
}

static enum claim claim_under_lock(const char *results, uint64_t launch,
                                   const struct job_record *record, enum claim_mode mode,
                                   struct error *error)
{
    if (claim_holder(results) == launch)
        return CLAIM_TAKEN;
    g_autofree char *stamp = g_strdup_printf("%016" PRIx64 "\n", launch);
    enum claim claim = make_room(results, mode, error);
    if (claim == CLAIM_TAKEN && (job_record_write(results, record, error) != 0 ||
                                 files_write(results, LAUNCH_NAME, stamp, error) != 0))
        return CLAIM_UNWRITABLE;
    return claim;
}

/* Its owner could put links there, or other files than root has just checked. */
static bool is_unsafe_for_root(const char *results, struct error *error)
{
    /* With a slash at its end, lstat() would follow the link. */
    g_autofree char *name = g_strdup(results);
    for (char *end = name + strlen(name); end > name + 1 && end[-1] == '/';)
        *--end = '\0';
    struct stat link, folder;
    if (geteuid() != 0 || lstat(name, &link) != 0 ||
        (link.st_uid == 0 && (stat(results, &folder) != 0 || folder.st_uid == 0)))
        return false;
    error_set(error, "%s is another user's: root writes only into a folder of its own", results);
    return true;
}

enum claim claim_results(const char *results, uint64_t launch, const struct job_record *record,
                         enum claim_mode mode, struct error *error)
{
    if (is_unsafe_for_root(results, error))
        return CLAIM_OCCUPIED;
    if (claim_holder(results) == launch)
        return CLAIM_TAKEN;
    if (g_mkdir_with_parents(results, 0700) != 0) {
        error_set(error, "cannot make %s: %m", results);
        return CLAIM_UNWRITABLE;
    }
    if (is_unsafe_for_root(results, error))
        return CLAIM_OCCUPIED;
    int lock = files_lock(results, error);
    if (lock < 0)
        return CLAIM_UNWRITABLE;
    enum claim claim = claim_under_lock(results, launch, record, mode, error);
    close(lock);
    return claim;
}
