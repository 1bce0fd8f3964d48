#include "aggregator/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS 16
#define LOCK_PATIENCE_SECONDS 2

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

char **files_list(const char *folder)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        if (name[0] != '.')
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

/* nftw() passes no data to its callback. */
static _Thread_local uint64_t bytes_seen;
static _Thread_local uid_t counted_user;

static int add_size(const char *path G_GNUC_UNUSED, const struct stat *status, int type,
                    struct FTW *place G_GNUC_UNUSED)
{
    bytes_seen += type == FTW_F && status->st_uid == counted_user ? (uint64_t)status->st_size : 0;
    return 0;
}

uint64_t files_size(const char *path)
{
    bytes_seen = 0;
    counted_user = geteuid();
    nftw(path, add_size, OPEN_FOLDERS, FTW_PHYS);
    return bytes_seen;
}

static int open_lock(const char *folder, const char *name, int flags)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
}

int files_open_lock(const char *folder, const char *name, struct error *error)
{
    int fd = open_lock(folder, name, O_CREAT);
    return fd >= 0 ? fd : error_set(error, "cannot open %s/%s: %m", folder, name);
}

bool files_try_lock(int lock, unsigned seconds)
{
    const gint64 deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    while (flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (g_get_monotonic_time() >= deadline)
            return false;
        g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

int files_lock(const char *results, struct error *error)
{
    int fd = files_open_lock(results, RESULTS_LOCK, error);
    /* On a file system without locks, the nodes still elect one of them to finish the job. */
    if (fd >= 0)
        TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

int files_while_locked(const char *results, int (*work)(const char *results, struct error *error),
                       struct error *error)
{
    int lock = files_lock(results, error);
    if (lock < 0)
        return -1;
    int result = work(results, error);
    close(lock);
    return result;
}

bool files_stays_locked(const char *results)
{
    int fd = open_lock(results, RESULTS_LOCK, 0);
    if (fd < 0)
        return false;
    bool locked = !files_try_lock(fd, LOCK_PATIENCE_SECONDS);
    close(fd);
    return locked;
}

static bool is_read_only(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IWUSR) == 0;
}

bool files_are_protected(const char *results)
{
    g_autofree char *lock = g_build_filename(results, RESULTS_LOCK, NULL);
    return is_read_only(results) || is_read_only(lock);
}

int files_write(const char *folder, const char *name, const char *text, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) failure = NULL;
    if (!g_file_set_contents(path, text, -1, &failure))
        return error_set(error, "%s", failure->message);
    chmod(path, 0644);
    return 0;
}
