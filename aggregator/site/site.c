#include "aggregator/site/site.h"

#include <pwd.h>
#include <sys/stat.h>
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

/* One folder's index lines, not yet parsed. */
struct ledger {
    char user[USER_NAME_SIZE];
    GString *lines;
};

static int read_lines(const char *folder, void *data, GString *lines, struct error *error)
{
    const struct job_query *query = data;
    return index_read(folder, query->rebuild ? INDEX_REBUILD : 0, lines, error);
}

/* Returns 1 if it filled the ledger, 0 if the query is about someone else, or -1. */
static int fetch_ledger(const char *folder, const struct job_query *query, struct ledger *ledger)
{
    struct stat status;
    struct error error;
    if (lstat(folder, &status) != 0)
        return -1;
    job_user_name(&(struct job_facts){.uid = status.st_uid}, ledger->user);
    if (query->user != NULL && !g_str_equal(query->user, ledger->user))
        return 0;
    if (geteuid() != 0 && access(folder, R_OK | X_OK) != 0)
        return -1;
    ledger->lines = g_string_new(NULL);
    if ((geteuid() == 0
             ? as_owner(folder, read_lines, (void *)query,
                        query->rebuild ? REBUILD_SECONDS : READ_SECONDS, ledger->lines, &error)
             : read_lines(folder, (void *)query, ledger->lines, &error)) != 0)
        log_warning("%s", error.text);
    else
        return 1;
    g_string_free(ledger->lines, TRUE);
    return -1;
}

/* Empties `ledgers`. With no overview, it only frees them. */
static void add_ledgers(struct overview *overview, GArray *ledgers)
{
    for (guint i = 0; i < ledgers->len; i++) {
        struct ledger *ledger = &g_array_index(ledgers, struct ledger, i);
        if (overview != NULL)
            overview_add(overview, ledger->user, ledger->lines->str);
        g_string_free(ledger->lines, TRUE);
    }
    g_array_set_size(ledgers, 0);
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
    struct overview *overview = overview_create(query);
    g_autoptr(GArray) ledgers = g_array_new(FALSE, FALSE, sizeof(struct ledger));
    g_auto(GStrv) folders = store_user_folders(policy, STORE_ANY_USER);
    unsigned unread = 0;
    for (char **folder = folders; *folder != NULL; folder++) {
        struct ledger ledger;
        int fetched = fetch_ledger(*folder, query, &ledger);
        unread += fetched < 0;
        if (fetched > 0)
            g_array_append_val(ledgers, ledger);
        if (geteuid() != 0)
            add_ledgers(overview, ledgers);
    }
    int status = give_up_root(error);
    add_ledgers(status == 0 ? overview : NULL, ledgers);
    g_autoptr(json_t) document = overview_finish(overview, unread);
    if (status == 0)
        overview_render(document, query, out);
    return status;
}
