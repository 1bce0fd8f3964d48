#include "common/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS 16

int path_join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX)
        return 0;
    path[0] = '\0';
    errno = ENAMETOOLONG;
    return -1;
}

bool path_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return path_join(path, folder, name) == 0 && lstat(path, &status) == 0;
}

bool path_is_empty(const char *folder, const char *ignored)
{
    DIR *entries = opendir(folder);
    if (entries == NULL)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(entries)) != NULL &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (ignored != NULL && strncmp(entry->d_name, ignored, strlen(ignored)) == 0)))
        continue;
    closedir(entries);
    return entry == NULL;
}

int path_touch(const char *folder, const char *name, struct error *error)
{
    char path[PATH_MAX];
    path_join(path, folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_set(error, "cannot write %s/%s: %m", folder, name);
    close(fd);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

int path_remove(const char *path, struct error *error)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH) < 0 && errno != ENOENT)
        return error_set(error, "cannot remove %s: %m", path);
    return 0;
}
