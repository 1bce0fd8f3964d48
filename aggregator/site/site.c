#include "aggregator/site/site.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/site/index.h"
#include "aggregator/site/overview.h"
#include "aggregator/store/as_owner.h"
#include "aggregator/store/store.h"
#include "common/log.h"
#include "common/process.h"
#include "policies/rule.h"

#define READ_SECONDS 300
#define REBUILD_SECONDS 7200

/* In the spool, this comes before one folder's index lines. */
struct ledger_head {
    char user[USER_NAME_SIZE];
    size_t length;
};

static int read_lines(const char *folder, void *data, GString *lines, struct error *error)
{
    const struct job_query *query = data;
    return index_read(folder, query->rebuild ? INDEX_REBUILD : 0, lines, error);
}

/* Returns false if the folder is wanted and could not be read. `lines` is room to work in. */
static bool spool_folder(const char *folder, const struct job_query *query, GString *lines,
                         FILE *spool)
{
    uid_t owner;
    struct error error;
    struct ledger_head head = {0};
    if (!as_owner_find(folder, &owner))
        return false;
    results_user_name(owner, head.user, sizeof head.user);
    if (query->user != NULL && !g_str_equal(query->user, head.user))
        return true;
    if (geteuid() != 0 && access(folder, R_OK | X_OK) != 0)
        return false;
    g_string_truncate(lines, 0);
    unsigned seconds = query->rebuild ? REBUILD_SECONDS : READ_SECONDS;
    if ((geteuid() == 0 ? as_owner(owner, folder, read_lines, (void *)query, seconds, lines, &error)
                        : read_lines(folder, (void *)query, lines, &error)) != 0) {
        log_warning("%s", error.text);
        return false;
    }
    head.length = lines->len;
    fwrite(&head, sizeof head, 1, spool);
    fwrite(lines->str, 1, lines->len, spool);
    fflush(spool);
    return true;
}

static void add_up(FILE *spool, GString *lines, const struct job_query *query, unsigned unread,
                   GString *out)
{
    struct overview *overview = overview_create(query);
    struct ledger_head head;
    rewind(spool);
    while (fread(&head, sizeof head, 1, spool) == 1 &&
           fread(g_string_set_size(lines, head.length)->str, 1, head.length, spool) == head.length)
        overview_add(overview, head.user, lines->str);
    g_autoptr(json_t) document = overview_finish(overview, unread);
    overview_render(document, query, out);
}

static int give_up_root(struct error *error)
{
    if (geteuid() != 0)
        return 0;
    const struct passwd *nobody = getpwnam("nobody");
    if (nobody == NULL)
        return error_set(error, "root needs the account 'nobody' to read users' files with");
    return process_become(nobody->pw_uid, nobody->pw_gid, error);
}

int site_overview(const struct policy *policy, const struct job_query *query, GString *out,
                  struct error *error)
{
    if (policy->store == NULL)
        return error_set(error, "the policy names no store, so each user's results are their own");
    if (access(policy->store, R_OK | X_OK) != 0)
        return error_set(error, "cannot read the store %s: %m", policy->store);
    /* Nothing is parsed until all is read. Kept on the heap, it would make each fork slow. */
    FILE *spool = fdopen(memfd_create("index lines", MFD_CLOEXEC), "w+");
    if (spool == NULL)
        return error_set(error, "cannot hold the index: %m");
    g_autoptr(GString) lines = g_string_new(NULL);
    g_auto(GStrv) folders = store_user_folders(policy, STORE_ANY_USER);
    unsigned unread = 0;
    for (char **folder = folders; *folder != NULL; folder++)
        unread += !spool_folder(*folder, query, lines, spool);
    int status =
        ferror(spool) ? error_set(error, "cannot hold the index: %m") : give_up_root(error);
    if (status == 0)
        add_up(spool, lines, query, unread, out);
    fclose(spool);
    return status;
}
