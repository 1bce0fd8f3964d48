#include "aggregator/site/site.h"

#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/site/index.h"
#include "aggregator/site/overview.h"
#include "aggregator/store/as_owner.h"
#include "aggregator/store/leave_root.h"
#include "aggregator/store/store.h"
#include "common/log.h"
#include "policies/rule.h"

#define READ_SECONDS 300
#define REBUILD_SECONDS 7200

static int read_lines(const struct owner *owner, const void *data, GString *lines,
                      struct error *error)
{
    const struct job_query *query = data;
    int result = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        result |=
            index_read(owner->folders->pdata[i], query->rebuild ? INDEX_REBUILD : 0, lines, error);
    return result;
}

/* Counts in `closed` the folders that are wanted, but closed to the caller. */
static GPtrArray *choose_owners(const struct policy *policy, const char *wanted, unsigned *closed)
{
    g_auto(GStrv) folders = store_user_folders(policy, STORE_ANY_USER);
    GPtrArray *owners = owners_of(folders);
    for (guint i = owners->len; i-- > 0;) {
        const struct owner *owner = owners->pdata[i];
        char user[USER_NAME_SIZE];
        if (wanted != NULL)
            results_user_name(owner->uid, user, sizeof user);
        bool is_wanted = wanted == NULL || g_str_equal(wanted, user);
        bool is_open = geteuid() == 0 || access(owner->folders->pdata[0], R_OK | X_OK) == 0;
        *closed += is_wanted && !is_open ? owner->folders->len : 0;
        if (!is_wanted || !is_open)
            g_ptr_array_remove_index(owners, i);
    }
    return owners;
}

static void add_answer(struct overview *overview, struct owner *owner)
{
    char user[USER_NAME_SIZE];
    results_user_name(owner->uid, user, sizeof user);
    g_autoptr(GBytes) answer = g_steal_pointer(&owner->answer);
    g_autofree char *lines = g_strndup(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer));
    overview_add(overview, user, lines);
}

int site_overview(const struct policy *policy, const struct job_query *query, GString *out,
                  struct error *error)
{
    if (policy->store == NULL)
        return error_set(error, "the policy names no store, so each user's results are their own");
    if (access(policy->store, R_OK | X_OK) != 0)
        return error_set(error, "cannot read the store %s: %m", policy->store);
    unsigned unread = 0, seconds = query->rebuild ? REBUILD_SECONDS : READ_SECONDS;
    g_autoptr(GPtrArray) owners = choose_owners(policy, query->user, &unread);
    as_owners(owners, &(struct owner_work){read_lines, query, seconds, seconds});
    if (leave_root_for_nobody(error) < 0)
        return -1;
    struct overview *overview = overview_create(query);
    for (guint i = 0; i < owners->len; i++) {
        struct owner *owner = owners->pdata[i];
        if (owner->outcome != OWNER_DONE) {
            log_warning("%s", owner->error.text);
            unread++;
        }
        if (owner->answer != NULL)
            add_answer(overview, owner);
    }
    g_autoptr(json_t) document = overview_finish(overview, unread);
    overview_render(document, query, out);
    return 0;
}
