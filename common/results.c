#include "common/results.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_ATTEMPTS 100000
#define SIBLING_SUFFIX ".XXXXXX"

void results_user_name(uid_t uid, char *name, size_t size)
{
    struct passwd account, *found = NULL;
    char texts[16384];
    getpwuid_r(uid, &account, texts, sizeof texts, &found);
    if (found != NULL)
        snprintf(name, size, "%s", found->pw_name);
    else
        snprintf(name, size, "%u", (unsigned)uid);
}

static bool is_own_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* Of several, the first by name, so that all of a user's processes agree. */
static bool find_sibling(const char *store, const char *user, char folder[PATH_MAX])
{
    struct dirent **entries;
    int count = scandir(store, &entries, NULL, alphasort);
    bool found = false;
    size_t length = strlen(user);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!found && strncmp(name, user, length) == 0 && name[length] == '.')
            found = path_join(folder, store, name) == 0 && is_own_folder(folder);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return found;
}

static int make_user_folder(const char *store, const char *user, char folder[PATH_MAX])
{
    if (path_join(folder, store, user) < 0)
        return -1;
    if (is_own_folder(folder))
        return 0;
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return -1;
    if (is_own_folder(folder) || find_sibling(store, user, folder))
        return 0;
    /* A name that cannot be foreseen cannot be taken first. */
    snprintf(folder, PATH_MAX, "%s/%s" SIBLING_SUFFIX, store, user);
    return mkdtemp(folder) != NULL && find_sibling(store, user, folder) ? 0 : -1;
}

static int find_group(const char *name, gid_t *gid)
{
    char *end;
    *gid = (gid_t)strtoul(name, &end, 10);
    if (end != name && *end == '\0')
        return 0;
    const struct group *group = getgrnam(name);
    if (group == NULL)
        return -1;
    *gid = group->gr_gid;
    return 0;
}

/* A user cannot give a folder to a foreign group. Either it has that group from a set-group-id
 * store, or it gets an access control list. */
void results_admit_group(const char *folder, const char *name)
{
    gid_t gid;
    struct stat status;
    if (find_group(name, &gid) < 0 || stat(folder, &status) < 0)
        return;
    if (status.st_gid == gid) {
        if ((status.st_mode & 050) != 050)
            chmod(folder, 0750);
        return;
    }
    const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } list = {{htole32(POSIX_ACL_XATTR_VERSION)},
              {{htole16(ACL_USER_OBJ), htole16(7), nobody},
               {htole16(ACL_GROUP_OBJ), 0, nobody},
               {htole16(ACL_GROUP), htole16(5), htole32(gid)},
               {htole16(ACL_MASK), htole16(5), nobody},
               {htole16(ACL_OTHER), 0, nobody}}};
    setxattr(folder, "system.posix_acl_access", &list, sizeof list, 0);
}

static int make_home_folder(char folder[PATH_MAX], struct error *error)
{
    const struct passwd *account = getpwuid(geteuid());
    if (account == NULL)
        return error_set(error, "the policy names no store, and the user has no home folder");
    path_join(folder, account->pw_dir, RESULTS_IN_HOME);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return error_set(error, "cannot make %s/" RESULTS_IN_HOME ": %m", account->pw_dir);
    return 0;
}

int results_user_folder(const char *store, const char *admin_group, char folder[PATH_MAX],
                        struct error *error)
{
    if (store == NULL)
        return make_home_folder(folder, error);
    char user[NAME_MAX + 1];
    results_user_name(geteuid(), user, sizeof user);
    if (make_user_folder(store, user, folder) < 0)
        return error_set(error, "cannot write to the store %s: %m", store);
    if (admin_group != NULL)
        results_admit_group(folder, admin_group);
    return 0;
}

/* Returns 1 if `path` now is this attempt's folder, and 0 if it is something else's. */
static int try_claim(const char *path, mode_t mode, const struct job_record *record,
                     struct error *error)
{
    const bool is_new = mkdir(path, mode) == 0;
    if (is_new)
        chmod(path, mode); /* whatever the user's umask is */
    else if (errno != EEXIST)
        return error_set(error, "cannot make %s: %m", path);
    /* Drafts of a record are those of steps that claim the folder with us. */
    if (path_is_empty(path, "." JOB_RECORD_NAME ".")) {
        if (job_record_create(path, record, error) == 0)
            return 1;
        if (errno != EEXIST) {
            if (is_new)
                rmdir(path);
            return -1;
        }
    }
    struct job_record found;
    return job_record_read(path, &found, NULL) == 0 && job_record_same_attempt(&found, record);
}

static int name_attempt(char path[PATH_MAX], const char *parent, uint64_t id, int attempt)
{
    char name[64];
    snprintf(name, sizeof name, attempt == 1 ? "%" PRIu64 : "%" PRIu64 ".%d", id, attempt);
    return path_join(path, parent, name);
}

static int claim_in(const char *parent, mode_t mode, const struct job_record *record,
                    char results[PATH_MAX], struct error *error)
{
    for (int attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
        if (name_attempt(results, parent, record->id, attempt) < 0)
            return error_set(error, "cannot write to %s: %m", parent);
        int claimed = try_claim(results, mode, record, error);
        if (claimed != 0)
            return claimed < 0 ? -1 : 0;
    }
    return error_set(error, "%s holds too many attempts of this job", parent);
}

static void link_from(const char *user_folder, uint64_t id, const char *results)
{
    char path[PATH_MAX], target[PATH_MAX];
    for (int attempt = 1; name_attempt(path, user_folder, id, attempt) == 0; attempt++) {
        if (symlink(results, path) == 0 || errno != EEXIST)
            return;
        ssize_t length = readlink(path, target, sizeof target);
        if (length == (ssize_t)strlen(results) && memcmp(target, results, (size_t)length) == 0)
            return;
    }
}

int results_claim(const char *user_folder, const char *dir, const struct job_record *record,
                  char results[PATH_MAX], struct error *error)
{
    if (dir == NULL)
        return claim_in(user_folder, 0755, record, results, error);
    snprintf(results, PATH_MAX, "%s", dir);
    int claimed = try_claim(results, 0700, record, error);
    if (claimed < 0 || (claimed == 0 && claim_in(dir, 0700, record, results, error) < 0))
        return -1;
    if (user_folder != NULL)
        link_from(user_folder, record->id, results);
    return 0;
}

static bool remove_if_empty(const char *results, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, results, name) == 0 && (rmdir(path) == 0 || errno == ENOENT);
}

bool results_discard_if_unused(const char *results, const struct job_record *record)
{
    if (record->requested || path_exists(results, RESULTS_REPORT) ||
        !remove_if_empty(results, RESULTS_PENDING) || !remove_if_empty(results, RESULTS_NODES))
        return false;
    char path[PATH_MAX];
    static const char *const names[] = {RESULTS_LOCK, RESULTS_KEEP, JOB_RECORD_NAME};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (path_join(path, results, names[i]) == 0)
            (void)remove(path);
    }
    rmdir(results);
    return true;
}
