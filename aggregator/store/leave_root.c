#include "aggregator/store/leave_root.h"

#include <errno.h>
#include <glib.h>
#include <pwd.h>
#include <unistd.h>

#include "common/path_writer.h"
#include "common/process.h"
#include "common/results.h"

/* The root of `unshare --map-root-user` is an ordinary user, and has nobody else to become. */
static bool is_real_root(void)
{
    g_autofree char *map = NULL;
    return geteuid() == 0 && !(g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
                               g_regex_match_simple("^\\s*0\\s+[1-9]\\d*\\s+1\\s*$", map, 0, 0));
}

int leave_root_for(uid_t user, struct error *error)
{
    if (user == 0 || !is_real_root())
        return 0;
    process_trim_environment(); /* the user could read that of a program that we start */
    return process_become(user, PROCESS_USUAL_GROUP, error);
}

int leave_root_for_nobody(struct error *error)
{
    if (!is_real_root())
        return 0;
    const struct passwd *nobody = getpwnam("nobody");
    if (nobody == NULL)
        return error_set(error, "root needs the account 'nobody' to read users' files with");
    return leave_root_for(nobody->pw_uid, error);
}

/* What is missing from a folder that only root can write to stays missing. */
static void find_writer_in(const char *folder, const char *name, struct path_writer *writer)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (writer->uid != 0 || !path_exists(folder, name))
        return;
    if (path_writer_find(path, writer) < 0)
        writer->uid = PATH_WRITER_MANY; /* a link to a name that is still free */
}

static void find_writer_of_results(const char *results, struct path_writer *writer)
{
    static const char *const parts[] = {JOB_RECORD_NAME, RESULTS_REPORT, RESULTS_NODES};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        find_writer_in(results, parts[i], writer);
    g_autofree char *nodes = g_build_filename(results, RESULTS_NODES, NULL);
    g_autoptr(GDir) entries = writer->uid == 0 ? g_dir_open(nodes, 0, NULL) : NULL;
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;)
        find_writer_in(nodes, name, writer);
}

int leave_root_to_read(const char *path, struct error *error)
{
    struct path_writer writer;
    if (!is_real_root())
        return 0;
    if (path_writer_find(path, &writer) < 0)
        return error_set(error, "%s: %m", path);
    find_writer_of_results(path, &writer);
    if (writer.uid == 0)
        return 0;
    if ((writer.uid == PATH_WRITER_MANY ? leave_root_for_nobody(error)
                                        : leave_root_for(writer.uid, error)) < 0)
        return -1;
    g_autofree char *absolute = realpath(path, NULL);
    if ((absolute != NULL && access(absolute, R_OK) == 0) || errno != EACCES)
        return 0;
    char name[NAME_MAX + 1];
    results_user_name(geteuid(), name, sizeof name);
    return error_set(error,
                     "%s is closed to %s, as whom root must read it: a user could have "
                     "written or replaced it",
                     path, name);
}
