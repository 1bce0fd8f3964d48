#include "sampler/collector/leftovers.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/results.h"
#include "sampler/collector/node_folder.h"

#define KEPT_SECONDS (7 * 24 * 3600)

static bool is_own_folder(const char *path, struct stat *status)
{
    return lstat(path, status) == 0 && S_ISDIR(status->st_mode) && status->st_uid == geteuid();
}

static void expire(const char *job_scratch)
{
    g_autofree char *folder = node_folder_here(job_scratch);
    struct stat status;
    if (is_own_folder(job_scratch, &status) && is_own_folder(folder, &status) &&
        status.st_mtime + KEPT_SECONDS < time(NULL) && !node_folder_has_live_rank(folder) &&
        path_remove(folder, NULL) == 0)
        rmdir(job_scratch);
}

void leftovers_expire(const char *node_folder)
{
    g_autofree char *own = g_path_get_dirname(node_folder);
    g_autofree char *name = g_path_get_basename(own);
    g_autofree char *root = g_path_get_dirname(own);
    g_autofree char *prefix = g_strdup_printf(RUN_SCRATCH_PREFIX "%u.", geteuid());
    if (!g_str_has_prefix(name, prefix))
        return;
    g_autoptr(GPtrArray) launches = node_folder_list(root, prefix);
    for (unsigned i = 0; i < launches->len; i++) {
        g_autofree char *other = node_folder_path(root, prefix, launches->pdata[i]);
        if (!g_str_equal(other, own))
            expire(other);
    }
}
