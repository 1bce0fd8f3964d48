#include "aggregator/store/sweep.h"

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
#define TURN_LOCK ".sweep"

struct sweep {
    const struct policy *policy;
    unsigned wait_seconds;
    uint64_t share; /* the most bytes that a user may keep */
};

static uint64_t bytes_held(const struct owner *owner)
{
    uint64_t held = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        held += files_size(owner->folders->pdata[i]);
    return held;
}

/* Answers with the bytes that the user holds afterwards, where the store has a cap. */
static int tend_user(const struct owner *owner, const void *data, GString *answer,
                     struct error *error)
{
    const struct sweep *sweep = data;
    const char *first = owner->folders->pdata[0];
    /* Slow work outlives its sweep, and must not pile up. A full store takes no new lock file, and
     * needs the sweep most. */
    int lock = files_open_lock(first, TURN_LOCK, NULL);
    if (lock >= 0 && !files_try_lock(lock, sweep->wait_seconds + 1))
        return error_set(error, "an earlier sweep is still at work on %s", first);
    umask(022);
    int result = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        result |= upkeep_folder(owner->folders->pdata[i], sweep->policy, error);
    uint64_t held = sweep->policy->retention.max_store_bytes != 0 ? bytes_held(owner) : 0;
    g_string_append_len(answer, (const char *)&held, sizeof held);
    return result;
}

static int trim_user(const struct owner *owner, const void *data, GString *answer G_GNUC_UNUSED,
                     struct error *error)
{
    const struct sweep *sweep = data;
    uint64_t held = bytes_held(owner);
    for (guint i = 0; i < owner->folders->len && held > sweep->share; i++) {
        const char *folder = owner->folders->pdata[i];
        g_auto(GStrv) jobs = store_jobs(folder);
        uint64_t before = files_size(folder);
        if (retention_free(jobs, held - sweep->share, error) < 0 ||
            index_refresh(folder, error) < 0)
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

/* What tend_user() has answered, or 0. */
static uint64_t bytes_told(const struct owner *owner)
{
    uint64_t held = 0;
    if (owner->answer != NULL && g_bytes_get_size(owner->answer) == sizeof held)
        memcpy(&held, g_bytes_get_data(owner->answer, NULL), sizeof held);
    return held;
}

static int hold_to_cap(GPtrArray *owners, struct sweep *sweep)
{
    g_autofree uint64_t *held = g_new(uint64_t, owners->len + 1);
    for (guint i = 0; i < owners->len; i++)
        held[i] = bytes_told(owners->pdata[i]);
    sweep->share =
        retention_fair_share(held, owners->len, sweep->policy->retention.max_store_bytes);
    g_autoptr(GPtrArray) over = g_ptr_array_new();
    for (guint i = 0; i < owners->len; i++) {
        if (bytes_told(owners->pdata[i]) > sweep->share)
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
    struct sweep sweep = {.policy = policy, .wait_seconds = wait_seconds};
    int result = work_for(owners, &sweep, tend_user);
    return hold_to_cap(owners, &sweep) | result;
}
