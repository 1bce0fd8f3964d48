#include "aggregator/site/index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/report.h"
#include "aggregator/site/summary.h"
#include "aggregator/store/record.h"
#include "aggregator/store/store.h"
#include "common/log.h"

#define OPEN_ATTEMPTS 8
#define OPEN_SAFELY (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* Reading a FIFO that another user left in the place of a report would never end. */
static int summarize(const char *results, bool with_report, GString *lines, struct error *error)
{
    struct job_record record;
    if (record_read_or_recover(results, &record, error) < 0)
        return -1;
    g_autofree char *path = g_build_filename(results, RESULTS_REPORT, NULL);
    g_autoptr(json_t) report = NULL;
    if (with_report && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, "%s has no report", results);
    if (with_report && (report = report_load(path, 0, error)) == NULL)
        return -1;
    g_autofree char *folder = g_path_get_basename(results);
    summary_write(lines, folder, &record, report);
    return 0;
}

/* Opens the index for appending, with the lock that every writer takes. */
static int open_locked(const char *path, struct stat *status)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | OPEN_SAFELY, 0644);
        if (fd < 0)
            return -1;
        flock(fd, LOCK_EX);
        /* It may have been replaced while we waited. */
        if (fstat(fd, status) == 0 && status->st_nlink > 0)
            return fd;
        close(fd);
    }
    return -1;
}

/* A line that a killed writer left unfinished is ended by the newline that starts ours. */
static int append(const char *user_folder, const GString *lines, struct error *error)
{
    g_autofree char *path = g_build_filename(user_folder, INDEX_NAME, NULL);
    g_autofree char *text = g_strconcat("\n", lines->str, NULL);
    struct stat status;
    int fd = open_locked(path, &status);
    if (fd < 0)
        return error_set(error, "cannot write %s: %m", path);
    fchmod(fd, 0644);
    bool whole = write(fd, text, lines->len + 1) == (ssize_t)lines->len + 1;
    return close(fd) == 0 && whole ? 0 : error_set(error, "cannot write %s: %m", path);
}

int index_add(const char *results, struct error *error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *user_folder = g_path_get_dirname(results);
    if (summarize(results, true, line, error) != 0 || append(user_folder, line, error) != 0)
        return -1;
    /* The job's old line must go: it would count again if the new one were cut off. */
    return path_exists(results, RESULTS_INDEX_DUE) ? index_refresh(user_folder, error) : 0;
}

/* NULL if the file cannot be used. It is not mapped, since its owner could cut it short. */
static char *read_file(const char *path)
{
    struct stat status;
    char *text = NULL;
    int fd = open(path, O_RDONLY | OPEN_SAFELY);
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= INDEX_MAX_BYTES &&
        (text = g_try_malloc0(status.st_size + 1)) != NULL)
        (void)!read(fd, text, status.st_size);
    close(fd);
    return text;
}

/* Maps each results folder's name to its last line in `text`, unless that one is damaged. */
static GHashTable *lines_by_folder(char *text, const char *path, size_t *line_count)
{
    GHashTable *lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t damaged = 0;
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        if (line[0] == '\0')
            continue;
        ++*line_count;
        const char *folder = strchrnul(line, '\t');
        folder += *folder != '\0';
        bool is_sound = summary_check(line, strlen(line));
        damaged += !is_sound;
        g_hash_table_insert(lines, g_strndup(folder, strcspn(folder, "\t")),
                            is_sound ? line : NULL);
    }
    if (damaged > 0)
        log_warning("%s has %zu line%s cut, altered or from a newer mpiprof: reading the reports "
                    "instead",
                    path, damaged, plural_s((double)damaged));
    return lines;
}

/* Leaves alone a file that no longer has `size_read`: it has got a line that is newer than ours. */
static int replace(const char *path, off_t size_read, const char *text, size_t size,
                   struct error *error)
{
    g_autoptr(GError) failure = NULL;
    struct stat status;
    int fd = open_locked(path, &status);
    if ((fd < 0 || status.st_size == size_read) &&
        g_file_set_contents(path, text, (gssize)size, &failure))
        chmod(path, 0644);
    if (fd >= 0)
        close(fd);
    return failure == NULL ? 0 : error_set(error, "%s", failure->message);
}

static int read_and_mend(const char *user_folder, unsigned reading, GString *lines, bool must_mend,
                         struct error *error)
{
    struct stat status;
    if (stat(user_folder, &status) != 0 || access(user_folder, R_OK | X_OK) != 0)
        return error_set(error, "cannot read %s: %m", user_folder);
    g_autofree char *path = g_build_filename(user_folder, INDEX_NAME, NULL);
    struct stat before = {0};
    lstat(path, &before);
    g_autofree char *text = reading & INDEX_REBUILD ? NULL : read_file(path);
    size_t line_count = 0, lines_used = 0, start = lines->len;
    g_autoptr(GHashTable) known = lines_by_folder(text, path, &line_count);
    g_autoptr(GString) unfinished = g_string_new(NULL);
    g_auto(GStrv) jobs = store_jobs(user_folder);
    bool changed = reading & INDEX_REBUILD;
    for (char **job = jobs; *job != NULL; job++) {
        const char *line = g_hash_table_lookup(known, strrchr(*job, '/') + 1);
        struct error cause;
        if (line != NULL) {
            g_string_append_c(g_string_append(lines, line), '\n');
            lines_used++;
        } else if (!path_exists(*job, RESULTS_FINISHED)) {
            if (reading & INDEX_UNFINISHED)
                summarize(*job, false, unfinished, NULL);
        } else if (summarize(*job, true, lines, &cause) == 0) {
            changed = true;
        } else {
            log_warning("left out: %s", cause.text);
        }
    }
    int result = 0;
    if ((changed || lines_used < line_count) && status.st_uid == geteuid())
        result = replace(path, before.st_size, lines->str + start, lines->len - start, error);
    g_string_append(lines, unfinished->str);
    return must_mend ? result : 0;
}

int index_read(const char *user_folder, unsigned reading, GString *lines, struct error *error)
{
    return read_and_mend(user_folder, reading, lines, reading & INDEX_REBUILD, error);
}

int index_refresh(const char *user_folder, struct error *error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    return read_and_mend(user_folder, 0, lines, true, error);
}
