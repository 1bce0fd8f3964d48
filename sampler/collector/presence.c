#include "sampler/collector/presence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/results.h"
#include "sampler/collector/node_folder.h"

struct presence {
    char *folder;
    char *name; /* HOST.PID */
    GThread *writer;
};

static void *write_file(void *data)
{
    const struct presence *presence = data;
    mkdir(presence->folder, 0755);
    path_touch(presence->folder, presence->name, NULL);
    return NULL;
}

struct presence *presence_announce(const char *results)
{
    const char *reporter = getenv(ENV_PRESENCE);
    if (results == NULL || reporter == NULL || g_str_equal(reporter, g_get_host_name()))
        return NULL;
    struct presence *presence = g_new(struct presence, 1);
    presence->folder = g_build_filename(results, PRESENCE_FOLDER, NULL);
    presence->name = g_strdup_printf("%s.%d", g_get_host_name(), getpid());
    presence->writer = g_thread_try_new("presence", write_file, presence, NULL);
    return presence;
}

void presence_withdraw(struct presence *presence)
{
    if (presence == NULL)
        return;
    if (presence->writer != NULL)
        g_thread_join(presence->writer);
    g_autofree char *path = g_build_filename(presence->folder, presence->name, NULL);
    unlink(path);
    g_free(presence->folder);
    g_free(presence->name);
    g_free(presence);
}

char *presence_find_other(const char *results)
{
    g_autofree char *folder = g_build_filename(results, PRESENCE_FOLDER, NULL);
    g_autoptr(GPtrArray) names = node_folder_list(folder, "");
    for (unsigned i = 0; i < names->len; i++) {
        char *name = names->pdata[i], *dot = strrchr(name, '.');
        if (dot == NULL)
            continue;
        *dot = '\0';
        if (!g_str_equal(name, g_get_host_name()))
            return g_strdup(name);
    }
    return NULL;
}

void presence_clear(const char *results)
{
    g_autofree char *folder = g_build_filename(results, PRESENCE_FOLDER, NULL);
    g_autofree char *prefix = g_strconcat(g_get_host_name(), ".", NULL);
    g_autoptr(GPtrArray) pids = node_folder_list(folder, prefix);
    for (unsigned i = 0; i < pids->len; i++) {
        g_autofree char *path = node_folder_path(folder, prefix, pids->pdata[i]);
        unlink(path);
    }
    rmdir(folder);
}
