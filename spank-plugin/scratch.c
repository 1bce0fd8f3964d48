#include "spank-plugin/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE_SUFFIX ".ended"
#define NOTE_PATH_SIZE (PATH_MAX + sizeof NOTE_SUFFIX)

const char *scratch_root(const struct policy *policy)
{
    return policy != NULL && policy->scratch != NULL ? policy->scratch : SCRATCH_DEFAULT;
}

void scratch_job_init(struct scratch_job *job, const char *root, uint32_t id, uid_t uid)
{
    job->id = id;
    job->uid = uid;
    snprintf(job->folder, sizeof job->folder, "%s/%u.%u", root, id, (unsigned)uid);
}

static const char *note_path(const struct scratch_job *job, char path[NOTE_PATH_SIZE])
{
    snprintf(path, NOTE_PATH_SIZE, "%s" NOTE_SUFFIX, job->folder);
    return path;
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
    if (stat(root, &status) < 0 && (make_with_parents(root) < 0 || stat(root, &status) < 0))
        return error_set(error, "cannot make the scratch folder %s: %m", root);
    bool shared = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0;
    if (shared || (status.st_uid != 0 && status.st_uid != geteuid()))
        return error_set(
            error, "the scratch folder %s must be root's, and closed to others' writes", root);
    return 0;
}

int scratch_job_make(const struct scratch_job *job, gid_t gid, struct error *error)
{
    char path[NOTE_PATH_SIZE];
    snprintf(path, sizeof path, "%s", job->folder);
    if (prepare_root(dirname(path), error) < 0)
        return -1;
    unlink(note_path(job, path)); /* a requeued job is back */
    if (mkdir(job->folder, 0700) < 0 && errno != EEXIST)
        return error_set(error, "cannot make %s: %m", job->folder);
    struct stat status;
    int fd = open(job->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
        (void)!fchown(fd, job->uid, gid);
    if (fd >= 0)
        close(fd);
    return scratch_job_exists(job) ? 0 : error_set(error, "%s is someone else's", job->folder);
}

bool scratch_job_exists(const struct scratch_job *job)
{
    struct stat status;
    return lstat(job->folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == job->uid;
}

void scratch_job_mark_ended(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    mknod(note_path(job, path), S_IFREG | 0600, 0);
}

bool scratch_job_has_ended(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    struct stat status;
    return lstat(note_path(job, path), &status) == 0 && status.st_uid == geteuid();
}

void scratch_job_remove(const struct scratch_job *job)
{
    char path[NOTE_PATH_SIZE];
    if (rmdir(job->folder) == 0 || errno == ENOENT)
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
    }
    closedir(entries);
}
