#include "sampler/collector/counters/event_files.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "common/install.h"
#include "sampler/collector/cpu_set.h"
#include "sampler/collector/node_folder.h"

#define SUFFIX ".events"
#define FILE_SIZE_LIMIT (64 * 1024)
#define EXTENDS_LIMIT 8

static const char *shipped_folder(void)
{
    static char folder[PATH_MAX];
    if (folder[0] == '\0') {
        install_find(INSTALL_DATA, folder);
        g_strlcat(folder, "/events", sizeof folder);
    }
    return folder;
}

/* The shipped one first, since the others override it. */
static GStrv find_folders(void)
{
    const char *site = SYSCONFDIR "/mpiprof/events";
    const char *folders[] = {shipped_folder(), site, g_getenv("MPIPROF_EVENTS"), NULL};
    return g_strdupv((char **)folders);
}

static GKeyFile *read_file(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > FILE_SIZE_LIMIT) {
        error_set(error, "%s: an event file may have %d bytes at most", path, FILE_SIZE_LIMIT);
        return NULL;
    }
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    if (g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &cause))
        return g_steal_pointer(&file);
    error_set(error, "%s: %s", path, cause->message);
    return NULL;
}

static bool in_list(const char *list, unsigned number)
{
    struct cpu_set numbers = cpu_set_parse(list);
    return cpu_set_has(&numbers, (int)number);
}

/* 1 if "VENDOR FAMILIES MODELS [STEPPINGS]" takes in the processor, -1 if it is not that. */
static int takes_in(const char *match, const struct processor *processor)
{
    int count;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(match, &count, &words, NULL) || count < 3 || count > 4)
        return -1;
    return g_str_equal(words[0], processor->vendor) && in_list(words[1], processor->family) &&
           in_list(words[2], processor->model) &&
           (count == 3 || in_list(words[3], processor->stepping));
}

static int file_matches(const char *path, const struct processor *processor, struct error *error)
{
    g_autoptr(GKeyFile) file = read_file(path, error);
    if (file == NULL)
        return -1;
    g_autofree char *match = g_key_file_get_value(file, "processor", "match", NULL);
    int matches = match != NULL ? takes_in(match, processor) : 0;
    if (matches < 0)
        error_set(error, "%s: match must be VENDOR FAMILIES MODELS [STEPPINGS]", path);
    return matches;
}

/* Of several files in one folder that match, the first by name wins, on every node. All are parsed,
 * so that their faults show. */
static int match_in_folder(const char *folder, const struct processor *processor, char **best,
                           struct error *error)
{
    g_autoptr(GPtrArray) entries = node_folder_list(folder, "");
    for (unsigned i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        if (!g_str_has_suffix(entry, SUFFIX))
            continue;
        g_autofree char *path = g_build_filename(folder, entry, NULL);
        g_autofree char *name = g_strndup(entry, strlen(entry) - strlen(SUFFIX));
        int matches = file_matches(path, processor, error);
        if (matches < 0)
            return -1;
        if (matches && (*best == NULL || strcmp(name, *best) < 0)) {
            g_free(*best);
            *best = g_steal_pointer(&name);
        }
    }
    return 0;
}

/* The build lists these, so that a step's start need not open twenty files. */
static const char *match_shipped(const struct processor *processor)
{
    static const struct {
        const char *name, *match;
    } shipped[] = {
#include "generated/event_matches.h"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(shipped); i++) {
        if (g_str_has_prefix(shipped[i].match, processor->vendor) &&
            takes_in(shipped[i].match, processor) > 0)
            return shipped[i].name;
    }
    return EVENT_FILE_GENERIC;
}

char *event_files_match(const struct processor *processor, struct error *error)
{
    g_auto(GStrv) folders = find_folders();
    for (unsigned i = g_strv_length(folders) - 1; i > 0; i--) {
        g_autofree char *name = NULL;
        if (match_in_folder(folders[i], processor, &name, error) < 0)
            return NULL;
        if (name != NULL)
            return g_steal_pointer(&name);
    }
    return g_strdup(match_shipped(processor));
}

static GPtrArray *find_paths(const char *name)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) folders = find_folders();
    for (char **folder = folders; *folder != NULL && strchr(name, '/') == NULL; folder++) {
        g_autofree char *path = g_strconcat(*folder, "/", name, SUFFIX, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}

gboolean event_files_exist(const char *name)
{
    g_autoptr(GPtrArray) paths = find_paths(name);
    return paths->len > 0;
}

static void lay_over(GKeyFile *under, GKeyFile *over)
{
    g_auto(GStrv) groups = g_key_file_get_groups(over, NULL);
    for (char **group = groups; *group != NULL; group++) {
        g_auto(GStrv) keys = g_key_file_get_keys(over, *group, NULL, NULL);
        for (char **key = keys; *key != NULL; key++) {
            g_autofree char *value = g_key_file_get_value(over, *group, *key, NULL);
            g_key_file_set_value(under, *group, *key, g_strchomp(value));
        }
    }
}

static int load_onto(GKeyFile *merged, const char *name, unsigned depth, struct error *error)
{
    if (depth > EXTENDS_LIMIT)
        return error_set(error, "%s" SUFFIX " extends itself, or over %d files", name,
                         EXTENDS_LIMIT);
    g_autoptr(GPtrArray) paths = find_paths(name);
    if (paths->len == 0) {
        g_auto(GStrv) folders = find_folders();
        g_autofree char *list = g_strjoinv(", ", folders);
        return error_set(error, "there is no %s" SUFFIX " in %s", name, list);
    }
    g_autoptr(GKeyFile) own = read_file(paths->pdata[0], error);
    if (own == NULL)
        return -1;
    for (unsigned i = 1; i < paths->len; i++) {
        g_autoptr(GKeyFile) file = read_file(paths->pdata[i], error);
        if (file == NULL)
            return -1;
        lay_over(own, file);
    }
    g_autofree char *parent = g_key_file_get_value(own, "processor", "extends", NULL);
    if (!g_str_equal(name, "base") &&
        load_onto(merged, parent != NULL ? g_strchomp(parent) : "base", depth + 1, error) < 0)
        return -1;
    lay_over(merged, own);
    return 0;
}

GKeyFile *event_files_load(const char *name, struct error *error)
{
    g_autoptr(GKeyFile) merged = g_key_file_new();
    return load_onto(merged, name, 0, error) < 0 ? NULL : g_steal_pointer(&merged);
}
