/* Does what the policy names exist, and with the right permissions? */
#include <errno.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "aggregator/mail/delivery.h"
#include "aggregator/mail/letter.h"
#include "aggregator/site/checkup.h"
#include "aggregator/store/store.h"
#include "common/path_writer.h"
#include "policies/quantity.h"
#include "policies/rule.h"
#include "spank-plugin/scratch.h"

#define SWEEP_TIMER "mpiprof-sweep.timer"

static bool is_number(const char *text)
{
    return text[strspn(text, G_CSET_DIGITS)] == '\0';
}

/* A misspelt name is valid YAML, and its rule would silently never match. */
static void check_names(struct checkup *checkup, const struct rule *rule, char *const *partitions)
{
    const struct conditions *match = &rule->match;
    const struct text_list *lists[] = {&match->users, &match->groups, &match->partitions};
    static const char *const kinds[] = {"user", "group", "partition"};
    for (size_t kind = 0; kind < (partitions != NULL ? 3 : 2); kind++) {
        for (size_t i = 0; i < lists[kind]->count; i++) {
            const char *name = lists[kind]->items[i];
            if (strpbrk(name, "*?[") != NULL || is_number(name) ||
                (kind == 0   ? getpwnam(name) != NULL
                 : kind == 1 ? getgrnam(name) != NULL
                             : g_strv_contains((const char *const *)partitions, name)))
                continue;
            checkup_warn(checkup, "the rule at line %zu names the %s '%s', which does not exist",
                         rule->line, kinds[kind], name);
            checkup_mend(checkup, "correct the name, or remove it");
        }
    }
}

static void check_rules(struct checkup *checkup, const struct policy *policy, bool slurm_answers)
{
    g_autofree char *names = slurm_answers ? checkup_ask("sinfo --all --noheader -o %R") : NULL;
    g_auto(GStrv) partitions = names != NULL ? g_strsplit(names, "\n", -1) : NULL;
    for (size_t i = 0; i < policy->rules.count; i++)
        check_names(checkup, &policy->rules.items[i], partitions);
}

/* For a folder in which every user makes files of their own. */
static bool check_shared_folder(struct checkup *checkup, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        checkup_fault(checkup, "%s is no folder that can be reached", path);
        checkup_mend(checkup, "install -d -m 1777 %s", path);
    } else if ((status.st_mode & (S_IWOTH | S_IWGRP)) && !(status.st_mode & S_ISVTX)) {
        checkup_fault(checkup, "users can replace one another's files in %s", path);
        checkup_mend(checkup, "chmod +t %s", path);
    } else if (!(status.st_mode & S_IWOTH)) {
        checkup_warn(checkup, "not every user can write to %s", path);
        checkup_mend(checkup, "chmod 1777 %s, unless each user's part is made for them", path);
    } else {
        return checkup_open_to_all(checkup, path);
    }
    return false;
}

static void check_store(struct checkup *checkup, const struct policy *policy)
{
    const char *store = policy->store;
    struct statfs space;
    checkup->topic = "store";
    if (store == NULL && policy_profiles_unasked(policy)) {
        checkup_warn(checkup, "none is set, so jobs that did not ask fill their users' homes");
        checkup_mend(checkup, "set 'store' and 'retention' in the policy");
    } else if (store == NULL) {
        checkup_ok(checkup, "none is set, so results go to each user's home");
    } else if (!check_shared_folder(checkup, store)) {
        return;
    } else if (statfs(store, &space) != 0 || (space.f_blocks > 0 && space.f_bavail == 0)) {
        checkup_fault(checkup, "%s is full", store);
        checkup_mend(checkup, "make room, and set 'retention' in the policy");
    } else {
        checkup_ok(checkup, "%s is open to all users, and sticky", store);
    }
}

/* Quotas cannot be asked for on most shared file systems, so this only says what needs them. */
static void check_cap(struct checkup *checkup, const struct policy *policy)
{
    const uint64_t cap = policy->retention.max_store_bytes;
    char size[QUANTITY_TEXT_SIZE];
    struct statfs space;
    if (policy->store == NULL || statfs(policy->store, &space) != 0)
        return;
    checkup->topic = "room";
    quantity_format_bytes(cap, size);
    if (cap == 0) {
        checkup_warn(checkup, "the store has no cap, so one user's jobs can fill it");
        checkup_mend(checkup, "set 'retention.max_store_size', or give each user a quota there");
    } else if (space.f_blocks > 0 && cap / (uint64_t)space.f_bsize >= space.f_blocks) {
        checkup_warn(checkup, "the store's file system is full before its cap of %s is met", size);
        checkup_mend(checkup, "lower 'retention.max_store_size'");
    } else {
        checkup_ok(checkup,
                   "the sweep holds each user to a share of %s; only the file system's quotas "
                   "bound running jobs, and what users write there themselves",
                   size);
    }
}

/* Whether the store hands the group on to new folders, and the earlier ones have it. */
static bool all_belong_to(const struct policy *policy, gid_t gid)
{
    struct stat status;
    bool all =
        stat(policy->store, &status) == 0 && (status.st_mode & S_ISGID) && status.st_gid == gid;
    g_auto(GStrv) folders = store_user_folders(policy, STORE_ANY_USER);
    for (char **folder = folders; all && *folder != NULL; folder++)
        all = lstat(*folder, &status) != 0 || status.st_gid == gid;
    return all;
}

static void check_admin_group(struct checkup *checkup, const struct policy *policy)
{
    const char *name = policy->admin_group;
    if (name == NULL || policy->store == NULL || access(policy->store, F_OK) != 0)
        return;
    const struct group *group =
        is_number(name) ? getgrgid((gid_t)strtoul(name, NULL, 10)) : getgrnam(name);
    bool has_lists =
        getxattr(policy->store, "system.posix_acl_access", NULL, 0) >= 0 || errno != ENOTSUP;
    checkup->topic = "admins";
    if (group == NULL) {
        checkup_fault(checkup, "there is no group '%s'", name);
        checkup_mend(checkup, "correct 'admin_group' in the policy");
    } else if (!has_lists && !all_belong_to(policy, group->gr_gid)) {
        checkup_fault(checkup,
                      "the store has no POSIX ACLs, and not all its folders belong to '%s'", name);
        checkup_mend(checkup,
                     "chgrp -h %s %s/. %s/*; chmod g+s %s  # on the server, if it squashes root",
                     name, policy->store, policy->store, policy->store);
    } else {
        checkup_ok(checkup, "the group '%s' may read all results", name);
    }
}

static void check_scratch(struct checkup *checkup, const char *scratch)
{
    struct statfs system;
    struct stat status;
    checkup->topic = "scratch";
    if (stat(scratch, &status) == 0 && (status.st_mode & (S_IWOTH | S_IWGRP))) {
        checkup_fault(checkup, "users can write to %s, and so take one another's place", scratch);
        checkup_mend(checkup, "chmod 755 %s", scratch);
        return;
    }
    if (stat(scratch, &status) == 0 && status.st_uid != 0 && status.st_uid != geteuid()) {
        checkup_fault(checkup, "%s is not root's, so the plugin refuses it", scratch);
        checkup_mend(checkup, "chown root %s", scratch);
        return;
    }
    struct path_writer writer;
    if (path_writer_find(scratch, &writer) == 0 && writer.uid != 0 && writer.uid != geteuid()) {
        checkup_fault(checkup, "a user could put something else in the place of %s", scratch);
        checkup_mend(checkup, "set 'scratch: " SCRATCH_DEFAULT "'");
        return;
    }
    g_autofree char *existing = g_strdup(scratch);
    while (statfs(existing, &system) != 0 && !g_str_equal(existing, "/")) {
        g_autofree char *child = existing;
        existing = g_path_get_dirname(child);
    }
    if (!checkup_open_to_all(checkup, existing))
        return;
    if (system.f_type == TMPFS_MAGIC) {
        checkup_ok(checkup, "%s is in memory on this host", scratch);
        return;
    }
    checkup_warn(checkup,
                 "%s is no tmpfs on this host, so ranks are slowed, and one job can fill it",
                 scratch);
    checkup_mend(checkup, "if the nodes are alike, set 'scratch: " SCRATCH_DEFAULT
                          "', or give each user a quota there");
}

static void check_log(struct checkup *checkup, const char *pattern)
{
    checkup->topic = "log";
    if (pattern == NULL)
        return;
    g_autofree char *folder = g_path_get_dirname(pattern);
    if (strstr(pattern, "%u") == NULL && strstr(pattern, "%j") == NULL) {
        checkup_warn(checkup, "only the first user to make %s could write to it", pattern);
        checkup_mend(checkup, "put %%u into 'log.path'");
    } else if (strchr(folder, '%') == NULL && check_shared_folder(checkup, folder)) {
        checkup_ok(checkup, "users can write to %s", folder);
    }
}

static int send_test(const struct policy *policy, const char *address, struct error *error)
{
    const struct letter letter = {.subject = "[mpiprof] Test",
                                  .text = "mpiprof doctor sent this to test the mail command.\n",
                                  .html = "<p>mpiprof doctor sent this to test the mail command."};
    char *const recipients[] = {(char *)address, NULL}, *const no_marks[] = {NULL};
    if (policy_check_address(policy, address, error) != 0)
        return -1;
    g_autofree char *sender = letter_sender(&policy->mail, g_get_user_name());
    g_autoptr(GBytes) message = letter_as_message(&letter, sender, recipients);
    return delivery_send(&policy->mail.command, recipients, message, no_marks,
                         DELIVERY_TIMEOUT_SECONDS, error);
}

static void check_mail(struct checkup *checkup, const struct policy *policy, const char *address)
{
    const char *program = policy->mail.command.items[0];
    struct error error;
    checkup->topic = "mail";
    if (policy->mail.when == MAIL_NEVER && address == NULL) {
        checkup_ok(checkup, "is never sent");
    } else if (access(program, X_OK) != 0) {
        (policy->mail.when == MAIL_REQUESTED && address == NULL ? checkup_warn : checkup_fault)(
            checkup, "%s cannot be run on this host", program);
        checkup_mend(checkup, "install a mail system, or set 'mail.command' or 'mail.when: never'");
    } else if (address == NULL) {
        checkup_ok(checkup, "%s can be run; --mail ADDRESS would try it", program);
    } else if (send_test(policy, address, &error) != 0) {
        checkup_fault(checkup, "%s", error.text);
        checkup_mend(checkup, "correct the address, or the set-up of %s", program);
    } else {
        checkup_ok(checkup, "%s took a test message for %s", program, address);
    }
}

static void check_sweep(struct checkup *checkup)
{
    checkup->topic = "sweep";
    if (!g_file_test("/run/systemd/system", G_FILE_TEST_IS_DIR))
        return;
    g_autofree char *answer = checkup_ask("systemctl is-active " SWEEP_TIMER);
    if (answer != NULL) {
        checkup_ok(checkup, SWEEP_TIMER " is active");
        return;
    }
    checkup_warn(checkup, SWEEP_TIMER " is not active on this host");
    checkup_mend(checkup, "on one host: systemctl enable --now " SWEEP_TIMER);
}

void checkup_site(struct checkup *checkup, const struct policy *policy, bool slurm_answers,
                  const char *mail_address)
{
    check_rules(checkup, policy, slurm_answers);
    check_store(checkup, policy);
    check_cap(checkup, policy);
    check_admin_group(checkup, policy);
    check_scratch(checkup, scratch_root(policy));
    check_log(checkup, policy->log_path);
    check_mail(checkup, policy, mail_address);
    if (policy->store != NULL)
        check_sweep(checkup);
}
