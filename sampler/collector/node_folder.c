#include "sampler/collector/node_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "sampler/collector/rank_view.h"

static int compare_naturally(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *node_folder_list(const char *folder, const char *prefix)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    /* For a missing folder GLib loads character set tables, to word an error that nobody reads. */
    g_autoptr(GDir) listing = access(folder, F_OK) == 0 ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_str_has_prefix(name, prefix))
            g_ptr_array_add(ids, g_strdup(name + strlen(prefix)));
    }
    g_ptr_array_sort(ids, compare_naturally);
    return ids;
}

bool node_folder_has(const char *folder, const char *prefix)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, prefix);
    return ids->len > 0;
}

char *node_folder_path(const char *folder, const char *prefix, const char *id)
{
    return g_strconcat(folder, "/", prefix, id, NULL);
}

int node_folder_rename(const char *folder, const char *id, const char *from, const char *to)
{
    g_autofree char *old_path = node_folder_path(folder, from, id);
    g_autofree char *new_path = node_folder_path(folder, to, id);
    return rename(old_path, new_path);
}

int node_folder_try_watch(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

bool node_folder_has_live_rank(const char *folder)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, RANK_FILE_PREFIX);
    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *path = node_folder_path(folder, RANK_FILE_PREFIX, ids->pdata[i]);
        if (!rank_file_has_ended(path))
            return true;
    }
    return false;
}

char *node_folder_here(const char *job_scratch)
{
    return g_build_filename(job_scratch, g_get_host_name(), NULL);
}
