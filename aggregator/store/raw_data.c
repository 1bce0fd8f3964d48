#include "aggregator/store/raw_data.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/report.h"
#include "aggregator/store/files.h"
#include "aggregator/store/record.h"
#include "aggregator/store/store.h"
#include "common/bundle.h"

#define STAMP_NAME ".reported"
#define EXPIRED "expired\n"
#define MERGED_NAME ".nodes.merged"
#define REPLACED_NAME ".nodes.replaced"

static const char *const suffixes[] = {BUNDLE_SUFFIX, ".trace"};

char *raw_data_stamp(const char *results)
{
    g_autofree char *nodes = g_build_filename(results, RESULTS_NODES, NULL);
    g_auto(GStrv) names = files_list(nodes);
    uint64_t bytes = 0, times = 0;
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = g_build_filename(nodes, *name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0) {
            bytes += (uint64_t)status.st_size;
            times += (uint64_t)status.st_mtim.tv_sec + (uint64_t)status.st_mtim.tv_nsec;
        }
    }
    struct job_record record;
    bool ended = path_exists(results, RESULTS_FINISHED) ||
                 (record_read_or_recover(results, &record, NULL) >= 0 && record.state[0] != '\0');
    g_auto(GStrv) missing = store_missing_nodes(results);
    return g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %d %u\n", bytes, times,
                           ended, ended ? g_strv_length(missing) : 0);
}

int raw_data_mark_reported(const char *results, const char *stamp, struct error *error)
{
    return files_write(results, STAMP_NAME, stamp, error);
}

/* Data is only ever appended, so less of it after the job's end means that some was lost. */
static bool holds_nothing_new(const char *stamp, const char *reported)
{
    g_auto(GStrv) now = g_strsplit(stamp, " ", 3);
    g_auto(GStrv) then = g_strsplit(reported != NULL ? reported : "", " ", 3);
    if (g_strv_length(then) != 3 || !g_str_equal(now[2], then[2]))
        return false;
    uint64_t bytes = g_ascii_strtoull(now[0], NULL, 10);
    uint64_t reported_bytes = g_ascii_strtoull(then[0], NULL, 10);
    bool has_ended = now[2][0] == '1';
    return has_ended ? bytes <= reported_bytes : bytes == reported_bytes;
}

static bool has_whole_report(const char *results)
{
    g_autofree char *path = g_build_filename(results, RESULTS_REPORT, NULL);
    g_autoptr(json_t) report =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? report_load(path, 0, NULL) : NULL;
    return report != NULL && !report_is_partial(report);
}

bool raw_data_is_unreported(const char *results)
{
    if (!path_exists(results, RESULTS_REPORT))
        return true;
    g_autofree char *path = g_build_filename(results, STAMP_NAME, NULL);
    g_autofree char *reported = NULL;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        g_file_get_contents(path, &reported, NULL, NULL);
    if (g_strcmp0(reported, EXPIRED) == 0)
        return false;
    g_autofree char *stamp = raw_data_stamp(results);
    /* A report whose data someone removed is all that is left of it. */
    if (g_str_has_prefix(stamp, "0 ") && (reported == NULL || !g_str_has_prefix(reported, "0 ")))
        return false;
    if (g_strcmp0(reported, stamp) == 0)
        return false;
    /* A new report could only be worse: the binaries that gave this one its names may be gone. */
    return !(holds_nothing_new(stamp, reported) && has_whole_report(results));
}

static int join_files(const char *nodes, char **names, const char *suffix, const char *merged,
                      struct error *error)
{
    g_autofree char *target = g_strconcat(merged, "/all", suffix, NULL);
    int fd = -1, result = 0;
    for (char **name = names; *name != NULL && result == 0; name++) {
        if (!g_str_has_suffix(*name, suffix))
            continue;
        if (fd < 0 && (fd = bundle_file_open(target, error)) < 0)
            return -1;
        g_autofree char *path = g_build_filename(nodes, *name, NULL);
        if (bundle_file_append_file(fd, path) < 0)
            result = error_set(error, "cannot copy %s to %s: %m", path, target);
    }
    if (fd < 0)
        return 0;
    /* Nobody reads the file before it is synced. */
    bundle_file_seal(fd);
    if (result == 0 && fsync(fd) < 0)
        result = error_set(error, "cannot write %s: %m", target);
    fchmod(fd, 0644);
    close(fd);
    return result;
}

/* Files of a kind that is unknown here might not bear being joined, and must not be lost. */
static bool wants_merging(char **names)
{
    size_t known = 0, most = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        size_t count = 0;
        for (char **name = names; *name != NULL; name++)
            count += g_str_has_suffix(*name, suffixes[i]);
        known += count;
        most = MAX(most, count);
    }
    return most > RAW_DATA_MAX_FILES && known == g_strv_length(names);
}

/* The merged folder counts from the instant at which the old one gets its new name. */
int raw_data_recover(const char *results, struct error *error)
{
    g_autofree char *nodes = g_build_filename(results, RESULTS_NODES, NULL);
    g_autofree char *merged = g_build_filename(results, MERGED_NAME, NULL);
    g_autofree char *replaced = g_build_filename(results, REPLACED_NAME, NULL);
    if (!path_exists(results, REPLACED_NAME))
        return path_remove(merged, error);
    if (rename(merged, nodes) < 0 && errno != ENOENT)
        return error_set(error, "cannot rename %s to %s: %m", merged, nodes);
    return path_remove(replaced, error);
}

int raw_data_merge(const char *results, struct error *error)
{
    g_autofree char *nodes = g_build_filename(results, RESULTS_NODES, NULL);
    g_autofree char *merged = g_build_filename(results, MERGED_NAME, NULL);
    g_autofree char *replaced = g_build_filename(results, REPLACED_NAME, NULL);
    if (raw_data_recover(results, error) < 0)
        return -1;
    g_auto(GStrv) names = files_list(nodes);
    if (!wants_merging(names))
        return 0;
    bool reported = !raw_data_is_unreported(results);
    int result = mkdir(merged, 0755) < 0 ? error_set(error, "cannot make %s: %m", merged) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes) && result == 0; i++)
        result = join_files(nodes, names, suffixes[i], merged, error);
    if (result == 0 && rename(nodes, replaced) < 0)
        result = error_set(error, "cannot rename %s: %m", nodes);
    if (raw_data_recover(results, result == 0 ? error : NULL) < 0 || result < 0)
        return -1;
    g_autofree char *stamp = raw_data_stamp(results);
    return reported ? raw_data_mark_reported(results, stamp, error) : 0;
}

int raw_data_expire(const char *results, struct error *error)
{
    g_autofree char *nodes = g_build_filename(results, RESULTS_NODES, NULL);
    /* A full store has no room for the mark until the data is gone. */
    bool marked = raw_data_mark_reported(results, EXPIRED, NULL) == 0;
    if (path_remove(nodes, error) < 0)
        return -1;
    return marked ? 0 : raw_data_mark_reported(results, EXPIRED, error);
}
