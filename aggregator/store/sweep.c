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
    uint64_t *held; /* the bytes with which each of them counts; 0 if they have not told */
};

/* What the work on a user answers. */
struct holding {
    uint64_t bytes;
    uint64_t over_share; /* 0 or 1: see RESULTS_OVER_SHARE */
};

static uint64_t bytes_held(const struct owner *owner)
{
    uint64_t held = 0;
    for (guint i = 0; i < owner->folders->len; i++)
        held += files_size(owner->folders->pdata[i]);
    return held;
}

static void tell(const struct owner *owner, uint64_t bytes, GString *answer)
{
    struct holding holding = {.bytes = bytes};
    for (guint i = 0; i < owner->folders->len; i++)
        holding.over_share |= path_exists(owner->folders->pdata[i], RESULTS_OVER_SHARE);
    g_string_append_len(answer, (const char *)&holding, sizeof holding);
}

static bool has_told(const struct owner *owner, struct holding *holding)
{
    if (owner->answer == NULL || g_bytes_get_size(owner->answer) != sizeof *holding)
        return false;
    memcpy(holding, g_bytes_get_data(owner->answer, NULL), sizeof *holding);
    return true;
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
    if (sweep->policy->retention.max_store_bytes != 0)
        tell(owner, bytes_held(owner), answer);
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

static void mark_over_share(const struct owner *owner, bool over)
{
    if (over)
        log_warning("%s stays above its share of the store, so it takes no new jobs",
                    (const char *)owner->folders->pdata[0]);
    for (guint i = 0; i < owner->folders->len; i++) {
        const char *folder = owner->folders->pdata[i];
        g_autofree char *mark = g_build_filename(folder, RESULTS_OVER_SHARE, NULL);
        if (over)
            path_touch(folder, RESULTS_OVER_SHARE, NULL);
        else
            unlink(mark);
    }
}

/* Ends with NULL. */
static GPtrArray *jobs_of(const struct owner *owner)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < owner->folders->len; i++) {
        g_autofree char **jobs = store_jobs(owner->folders->pdata[i]);
        for (char **job = jobs; *job != NULL; job++)
            g_ptr_array_add(all, *job);
    }
    g_ptr_array_add(all, NULL);
    return all;
}

static int trim_user(const struct owner *owner, const void *data, GString *answer,
                     struct error *error)
{
    const struct sweep *sweep = data;
    const char *first = owner->folders->pdata[0];
    /* Two at once would each remove the whole excess. The folder's own lock works in a full store,
     * but on NFS only within one host. */
    if (!take_turn(sweep, first, open(first, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) ||
        !take_turn(sweep, first, files_open_lock(first, TRIM_LOCK, NULL)))
        return 0;
    uint64_t held = bytes_held(owner), deferred = 0;
    const uint64_t share = share_of(sweep, owner, held);
    int result = 0;
    if (held > share) {
        g_autoptr(GPtrArray) jobs = jobs_of(owner);
        result = retention_free((char **)jobs->pdata, held - share, &deferred, error);
        /* Before the index, which may grow: that must not bar a user who has just made room. */
        held = bytes_held(owner);
        for (guint i = 0; i < owner->folders->len; i++)
            result |= index_refresh(owner->folders->pdata[i], result == 0 ? error : NULL);
    }
    mark_over_share(owner, held - MIN(deferred, held) > share || deferred > share);
    tell(owner, held, answer);
    return result;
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

static int largest_first(const void *a, const void *b)
{
    struct holding first = {0}, second = {0};
    has_told(*(struct owner *const *)a, &first);
    has_told(*(struct owner *const *)b, &second);
    return (first.bytes < second.bytes) - (first.bytes > second.bytes);
}

/* The others are not to pay for a user who has not given way, or not yet. */
static int trim_and_count_again(struct sweep *sweep, guint user)
{
    struct owner *owner = sweep->owners->pdata[user];
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, owner);
    int result = work_for(alone, sweep, trim_user);
    struct holding holding;
    sweep->held[user] = has_told(owner, &holding) && !holding.over_share ? holding.bytes : 0;
    return result;
}

/* One user after the other, since whole jobs go, and so the first may leave room for all. Those
 * who were too slow to tell what they hold come last, and look for themselves. */
static int hold_to_cap(struct sweep *sweep)
{
    GPtrArray *owners = sweep->owners;
    g_ptr_array_sort(owners, largest_first);
    g_autofree uint64_t *held = sweep->held = g_new0(uint64_t, owners->len + 1);
    g_autoptr(GPtrArray) slow = g_ptr_array_new();
    struct holding holding;
    for (guint i = 0; i < owners->len; i++) {
        if (has_told(owners->pdata[i], &holding))
            held[i] = holding.bytes;
        else
            g_ptr_array_add(slow, owners->pdata[i]);
    }
    int result = 0;
    uint64_t share = share_of(sweep, NULL, 0);
    for (guint i = 0; i < owners->len; i++) {
        if (has_told(owners->pdata[i], &holding) && (holding.bytes > share || holding.over_share)) {
            result |= trim_and_count_again(sweep, i);
            share = share_of(sweep, NULL, 0);
        }
    }
    return work_for(slow, sweep, trim_user) | result;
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
