#include "spank-plugin/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/path_writer.h"
#include "common/process.h"
#include "spank-plugin/scratch_cap.h"

#define UNREADY_MODE 0500
#define TAKEN_SUFFIX ".taken.XXXXXX"
#define NOTE_SUFFIX ".ended"
#define NOTE_PATH_SIZE (PATH_MAX + sizeof NOTE_SUFFIX)
/* Before that, a job's data may just be on its way. */
#define STUCK_SECONDS 600
#define MAX_STUCK_JOBS 256

void scratch_job_init(struct scratch_job *job, const char *root, uint32_t id, uid_t uid)
{
    job->id = id;
    job->uid = uid;
    job->gid = PROCESS_USUAL_GROUP;
    snprintf(job->folder, sizeof job->folder, "%s/%u.%u", root, id, (unsigned)uid);
}

char *scratch_job_root(const struct scratch_job *job, char root[PATH_MAX])
{
    snprintf(root, PATH_MAX, "%s", job->folder);
    return dirname(root);
}

void scratch_job_locate(struct scratch_job *job)
{
    scratch_cap_find(strrchr(job->folder, '/') + 1, job->folder);
}

static const char *note_path(const struct scratch_job *job, char path[NOTE_PATH_SIZE])
{
    snprintf(path, NOTE_PATH_SIZE, "%s" NOTE_SUFFIX, job->folder);
    return path;
}

/* When the job left this node, or 0. */
static time_t end_of(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    struct stat status;
    bool noted = lstat(note_path(job, path), &status) == 0 && status.st_uid == geteuid();
    return noted ? status.st_mtime : 0;
}

struct backlog {
    uid_t uid;
    unsigned jobs;
    uint64_t bytes;
};

static void add_if_stuck(const struct scratch_job *job, void *data)
{
    struct backlog *backlog = data;
    const time_t ended = job->uid == backlog->uid ? end_of(job) : 0;
    if (ended != 0 && ended + STUCK_SECONDS < time(NULL)) {
        backlog->jobs++;
        backlog->bytes += scratch_cap_used(job->folder);
    }
}

static int check_backlog(const char *root, uid_t uid, uint64_t limit, struct error *error)
{
    struct backlog backlog = {.uid = uid};
    scratch_each_job(root, add_if_stuck, &backlog);
    if (backlog.jobs < MAX_STUCK_JOBS && (limit == 0 || backlog.bytes < limit))
        return 0;
    return error_set(error,
                     "your earlier jobs hold too much in %s/*.%u that their results folders do "
                     "not take: mend those, or empty these",
                     root, (unsigned)uid);
}

static int make_with_parents(char *path)
{
    for (char *slash = path; slash != NULL;) {
        slash = strchr(slash + 1, '/');
        if (slash != NULL)
            *slash = '\0';
        int result = mkdir(path, 0755);
        if (result == 0)
            chmod(path, 0755);
        if (slash != NULL)
            *slash = '/';
        if (result < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

/* Whoever could rename a job's folder could make root follow a link. */
static int prepare_root(char *root, struct error *error)
{
    struct stat status;
    struct path_writer writer;
    if (path_writer_find(root, &writer) == 0 && writer.at_link && writer.uid != geteuid())
        return error_set(error, "a user could redirect the link in the scratch path %s", root);
    if (stat(root, &status) < 0 && (make_with_parents(root) < 0 || stat(root, &status) < 0))
        return error_set(error, "cannot make the scratch folder %s: %m", root);
    bool shared = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0;
    if (shared || (status.st_uid != 0 && status.st_uid != geteuid()))
        return error_set(
            error, "the scratch folder %s must be root's, and closed to others' writes", root);
    return 0;
}

/* In a sticky scratch, another user may have taken the name. One atomic step leaves them no moment
 * to take it again. */
static int make_folder(const struct scratch_job *job)
{
    struct stat status;
    if (mkdir(job->folder, UNREADY_MODE) == 0)
        return 0;
    if (errno != EEXIST || lstat(job->folder, &status) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) && (status.st_uid == job->uid || status.st_uid == geteuid()))
        return 0;
    char other[PATH_MAX + sizeof TAKEN_SUFFIX];
    snprintf(other, sizeof other, "%s" TAKEN_SUFFIX, job->folder);
    if (mkdtemp(other) == NULL)
        return -1;
    chmod(other, UNREADY_MODE);
    int result = renameat2(AT_FDCWD, other, AT_FDCWD, job->folder, RENAME_EXCHANGE);
    int saved_errno = errno;
    (void)remove(other);
    errno = saved_errno;
    return result;
}

static bool is_unready(const struct scratch_job *job)
{
    struct stat status;
    return lstat(job->folder, &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & ALLPERMS) == UNREADY_MODE;
}

/* Steps may start at once, and only one may mount. No user can open the folder to hold its lock. */
static void hand_over(const struct scratch_job *job, uint64_t limit)
{
    int fd = open(job->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid())
        flock(fd, LOCK_EX);
    if (is_unready(job) && scratch_cap_mount(job->folder, limit, job->uid, job->gid) < 0 &&
        fchown(fd, job->uid, job->gid) == 0)
        fchmod(fd, 0700);
    close(fd);
}

int scratch_job_make(const struct scratch_job *job, uint64_t limit, struct error *error)
{
    char path[NOTE_PATH_SIZE];
    char *root = scratch_job_root(job, path);
    if (prepare_root(root, error) < 0 ||
        (!scratch_job_exists(job) && check_backlog(root, job->uid, limit, error) < 0))
        return -1;
    unlink(note_path(job, path)); /* a requeued job is back */
    if (make_folder(job) < 0)
        return error_set(error, "cannot make %s: %m", job->folder);
    hand_over(job, limit);
    return scratch_job_exists(job) ? 0 : error_set(error, "%s is someone else's", job->folder);
}

bool scratch_job_is_ready(const struct scratch_job *job)
{
    char mounted[PATH_MAX] = "";
    scratch_cap_find(strrchr(job->folder, '/') + 1, mounted);
    return strcmp(mounted, job->folder) == 0 && scratch_job_exists(job) &&
           !scratch_job_has_ended(job);
}

bool scratch_job_exists(const struct scratch_job *job)
{
    struct stat status;
    return lstat(job->folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == job->uid;
}

void scratch_job_mark_ended(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    scratch_cap_widen(job->folder);
    mknod(note_path(job, path), S_IFREG | 0600, 0);
}

bool scratch_job_has_ended(const struct scratch_job *job)
{
    return end_of(job) != 0;
}

static void note_if_ended(const struct scratch_job *job, void *any)
{
    *(bool *)any |= scratch_job_has_ended(job);
}

bool scratch_has_leftovers(const char *root)
{
    bool any = false;
    scratch_each_job(root, note_if_ended, &any);
    return any;
}

void scratch_job_remove(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    scratch_cap_unmount(job->folder);
    if (rmdir(job->folder) == 0 || errno == ENOENT)
        unlink(note_path(job, path));
}

/* A helper may be killed between removing a folder and its note. */
static void remove_note_if_stray(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    struct stat status;
    if (lstat(job->folder, &status) < 0 && errno == ENOENT && scratch_job_has_ended(job))
        unlink(note_path(job, path));
}

void scratch_each_job(const char *root, void (*visit)(const struct scratch_job *job, void *data),
                      void *data)
{
    DIR *entries = opendir(root);
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        char *end;
        uint32_t id = (uint32_t)strtoul(entry->d_name, &end, 10);
        if (id == 0 || *end != '.')
            continue;
        struct scratch_job job;
        scratch_job_init(&job, root, id, (uid_t)strtoul(end + 1, &end, 10));
        if (*end == '\0' && scratch_job_exists(&job))
            visit(&job, data);
        else if (strcmp(end, NOTE_SUFFIX) == 0)
            remove_note_if_stray(&job);
    }
    closedir(entries);
}
