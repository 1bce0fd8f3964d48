#include "common/path_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40

/* It goes from descriptor to descriptor: a user can swap names while it is under way. */
struct walk {
    int place;
    struct stat status; /* of `place` */
    int links;
    struct path_writer *writer;
};

static bool others_may_write(const struct stat *status)
{
    return !S_ISLNK(status->st_mode) && (status->st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

static void note_writer(const struct stat *status, struct path_writer *writer)
{
    bool guards_entries = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX) != 0;
    if (status->st_uid != 0)
        writer->uid = status->st_uid;
    else if (writer->uid == 0 && others_may_write(status) && !guards_entries)
        writer->uid = PATH_WRITER_MANY;
}

static int move_to(struct walk *walk, int place)
{
    if (place < 0)
        return -1;
    if (walk->place >= 0)
        close(walk->place);
    walk->place = place;
    fstat(place, &walk->status);
    note_writer(&walk->status, walk->writer);
    return 0;
}

static int walk_along(struct walk *walk, const char *path);

static int follow(struct walk *walk, const char *name)
{
    /* The kernel's own links, as behind /dev/stdin, may lead to what has no name. */
    struct statfs system;
    if (fstatfs(walk->place, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return move_to(walk, openat(walk->place, name, O_PATH | O_CLOEXEC));
    char target[PATH_MAX] = "";
    errno = ELOOP;
    if (++walk->links > MAX_LINKS || readlinkat(walk->place, name, target, sizeof target - 1) < 0)
        return -1;
    return walk_along(walk, target);
}

static int step(struct walk *walk, const char *name)
{
    struct stat status;
    int next = openat(walk->place, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0 || fstat(next, &status) < 0 || !S_ISLNK(status.st_mode))
        return move_to(walk, next);
    close(next);
    note_writer(&status, walk->writer);
    walk->writer->at_link = walk->writer->uid != 0;
    return walk->writer->at_link ? -1 : follow(walk, name);
}

static int walk_along(struct walk *walk, const char *path)
{
    char copy[PATH_MAX], *rest;
    errno = ENAMETOOLONG;
    if (snprintf(copy, sizeof copy, "%s", path) >= (int)sizeof copy ||
        (path[0] == '/' && move_to(walk, open("/", O_PATH | O_CLOEXEC)) < 0))
        return -1;
    for (char *name = strtok_r(copy, "/", &rest); name != NULL; name = strtok_r(NULL, "/", &rest)) {
        if (step(walk, name) < 0)
            return -1;
    }
    return 0;
}

int path_writer_find(const char *path, struct path_writer *writer)
{
    char here[PATH_MAX] = "/";
    *writer = (struct path_writer){0};
    struct walk walk = {.place = -1, .writer = writer};
    bool arrived = (path[0] == '/' || getcwd(here, sizeof here) != NULL) &&
                   walk_along(&walk, here) == 0 && walk_along(&walk, path) == 0;
    /* Anyone can add to a sticky folder. */
    if (arrived && writer->uid == 0 && others_may_write(&walk.status))
        writer->uid = PATH_WRITER_MANY;
    int saved_errno = errno;
    if (walk.place >= 0)
        close(walk.place);
    errno = saved_errno;
    return arrived || writer->uid != 0 ? 0 : -1;
}
