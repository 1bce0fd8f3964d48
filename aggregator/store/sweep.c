#include "aggregator/store/sweep.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/site/index.h"
#include "aggregator/store/as_owner.h"
#include "aggregator/store/files.h"
#include "aggregator/store/retention.h"
#include "aggregator/store/store.h"
#include "aggregator/store/upkeep.h"
#include "common/log.h"

#define SECONDS_FOR_ONE_USER 1800
#define TEND_LOCK ".sweep"
#define TRIM_LOCK ".trim"

struct sweep {
    const struct policy *policy;
    unsigned wait_seconds;
    GPtrArray *owners;
    uint64_t *held; /* the bytes of each of them, or 0 if they have not told */
};

static uint64_t bytes_held(const struct owner *owner)
{
    uint64_t held = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        held += files_size(owner->folders->pdata[i]);
    return held;
}

/* Slow work outlives its sweep, and must not pile up. The lock is held until the child ends. `lock`
 * may be -1: a full store takes no new lock file, and needs the sweep most. */
static bool take_turn(const struct sweep *sweep, const char *folder, int lock)
{
    if (lock < 0 || files_try_lock(lock, sweep->wait_seconds + 1))
        return true;
    log_warning("an earlier sweep is still at work on %s", folder);
    return false;
}

/* Answers with the bytes that the user holds afterwards, where the store has a cap. */
static int tend_user(const struct owner *owner, const void *data, GString *answer,
                     struct error *error)
{
    const struct sweep *sweep = data;
    const char *first = owner->folders->pdata[0];
    if (!take_turn(sweep, first, files_open_lock(first, TEND_LOCK, NULL)))
        return 0;
    umask(022);
    int result = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        result |= upkeep_folder(owner->folders->pdata[i], sweep->policy, error);
    uint64_t held = sweep->policy->retention.max_store_bytes != 0 ? bytes_held(owner) : 0;
    g_string_append_len(answer, (const char *)&held, sizeof held);
    return result;
}

/* The most that `owner` may keep, if they hold `bytes` and the others what they have told. */
static uint64_t share_of(const struct sweep *sweep, const struct owner *owner, uint64_t bytes)
{
    const guint count = sweep->owners->len;
    g_autofree uint64_t *held = g_new(uint64_t, count + 1);
    for (guint i = 0; i < count; i++)
        held[i] = sweep->owners->pdata[i] == owner ? bytes : sweep->held[i];
    return retention_fair_share(held, count, sweep->policy->retention.max_store_bytes);
}

static int trim_user(const struct owner *owner, const void *data, GString *answer G_GNUC_UNUSED,
                     struct error *error)
{
    const struct sweep *sweep = data;
    const char *first = owner->folders->pdata[0];
    /* Two at once would each remove the whole excess. The folder's own lock works in a full store,
     * but on NFS only within one host. */
    if (!take_turn(sweep, first, open(first, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) ||
        !take_turn(sweep, first, files_open_lock(first, TRIM_LOCK, NULL)))
        return 0;
    uint64_t held = bytes_held(owner);
    const uint64_t share = share_of(sweep, owner, held);
    for (guint i = 0; i < owner->folders->len && held > share; i++) {
        const char *folder = owner->folders->pdata[i];
        g_auto(GStrv) jobs = store_jobs(folder);
        uint64_t before = files_size(folder);
        if (retention_free(jobs, held - share, error) < 0 || index_refresh(folder, error) < 0)
            return -1;
        held = held - MIN(held, before) + files_size(folder);
    }
    return 0;
}

static int work_for(GPtrArray *owners, const struct sweep *sweep, owner_task *task)
{
    int result = 0;
    as_owners(owners, &(struct owner_work){task, sweep, sweep->wait_seconds, SECONDS_FOR_ONE_USER});
    for (guint i = 0; i < owners->len; i++) {
        const struct owner *owner = owners->pdata[i];
        if (owner->outcome == OWNER_SLOW)
            log_warning("%s, and goes on by itself", owner->error.text);
        if (owner->outcome == OWNER_FAILED) {
            log_error("%s", owner->error.text);
            result = -1;
        }
    }
    return result;
}

/* What tend_user() has answered. */
static bool has_told(const struct owner *owner, uint64_t *held)
{
    if (owner->answer == NULL || g_bytes_get_size(owner->answer) != sizeof *held)
        return false;
    memcpy(held, g_bytes_get_data(owner->answer, NULL), sizeof *held);
    return true;
}

/* The users who hold most are the likeliest to be too slow to tell, so those look for themselves.
 */
static int hold_to_cap(struct sweep *sweep)
{
    GPtrArray *owners = sweep->owners;
    g_autofree uint64_t *held = sweep->held = g_new0(uint64_t, owners->len + 1);
    for (guint i = 0; i < owners->len; i++)
        has_told(owners->pdata[i], &held[i]);
    const uint64_t share = share_of(sweep, NULL, 0);
    g_autoptr(GPtrArray) over = g_ptr_array_new();
    for (guint i = 0; i < owners->len; i++) {
        uint64_t bytes;
        if (!has_told(owners->pdata[i], &bytes) || bytes > share)
            g_ptr_array_add(over, owners->pdata[i]);
    }
    return work_for(over, sweep, trim_user);
}

int sweep_store(const struct policy *policy, unsigned wait_seconds)
{
    if (policy->store != NULL && access(policy->store, R_OK | X_OK) < 0) {
        log_error("cannot read the store %s: %m", policy->store);
        return -1;
    }
    g_auto(GStrv) folders = store_user_folders(policy, geteuid() == 0 ? STORE_ANY_USER : geteuid());
    g_autoptr(GPtrArray) owners = owners_of(folders);
    struct sweep sweep = {.policy = policy, .wait_seconds = wait_seconds, .owners = owners};
    int result = work_for(owners, &sweep, tend_user);
    return policy->retention.max_store_bytes != 0 ? hold_to_cap(&sweep) | result : result;
}
