#include "sampler/collector/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "sampler/collector/node_folder.h"
#include "sampler/collector/shipment.h"

#define DRAFT_FILE_PREFIX ("." RANK_FILE_PREFIX)
#define PACK_LOCK_NAME "pack-lock"
#define POLL_US 1000
#define LONGEST_POLL_US 100000
/* A collector that takes longer has been stopped, or hangs. */
#define COLLECTOR_PATIENCE_US (20 * G_USEC_PER_SEC)
#define PACKER_PATIENCE_US (120 * G_USEC_PER_SEC)
/* A rank gives its file a name within moments, unless it is killed first. */
#define ABANDONED_SECONDS 30

/* Sleeps a little, longer as the wait gets long. Returns false once `patience_us` has passed. */
static bool wait_on(int64_t since_us, int64_t patience_us)
{
    int64_t waited = g_get_monotonic_time() - since_us;
    if (waited >= patience_us)
        return false;
    g_usleep(CLAMP(waited / 8, POLL_US, LONGEST_POLL_US));
    return true;
}

/* Counts the ranks that run, and with `claim` renames the others. Returns whether any is left. */
static bool has_unclaimed_ends(const char *folder, bool claim, int *running)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, RANK_FILE_PREFIX);
    *running = 0;
    for (unsigned i = 0; i < ids->len; i++) {
        g_autofree char *path = node_folder_path(folder, RANK_FILE_PREFIX, ids->pdata[i]);
        if (!rank_file_has_ended(path))
            ++*running;
        else if (!claim)
            return true;
        else
            node_folder_rename(folder, ids->pdata[i], RANK_FILE_PREFIX, ENDED_FILE_PREFIX);
    }
    return false;
}

/* Returns the number of ranks that still run, once all others are ready for packing. If none runs,
 * the collector has also finished. */
static int claim_ended_ranks(const char *folder)
{
    int running = 0;
    for (int64_t since = g_get_monotonic_time(); wait_on(since, COLLECTOR_PATIENCE_US);) {
        int lock = node_folder_try_watch(folder);
        if (lock >= 0 || errno != EWOULDBLOCK) {
            has_unclaimed_ends(folder, true, &running);
            if (lock >= 0)
                close(lock);
            return running;
        }
        if (!has_unclaimed_ends(folder, false, &running) && running > 0)
            return running;
    }
    has_unclaimed_ends(folder, true, &running);
    return running;
}

/* Returns the descriptor, or -1 with errno, which is ENOENT if the folder is gone. */
static int take_pack_lock(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, PACK_LOCK_NAME, NULL);
    int64_t since = g_get_monotonic_time();
    do {
        int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
        struct stat status;
        if (fd < 0)
            return -1;
        /* The packer before may have removed the file, to remove the folder. */
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0)
            return fd;
        close(fd);
    } while (wait_on(since, PACKER_PATIENCE_US));
    errno = ETIMEDOUT;
    return -1;
}

static bool belongs_to_a_rank(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    if (name[0] == '.')
        return lstat(path, &status) == 0 && time(NULL) - status.st_mtime < ABANDONED_SECONDS;
    return g_str_has_prefix(name, RANK_FILE_PREFIX) || g_str_has_prefix(name, ENDED_FILE_PREFIX) ||
           g_str_has_prefix(name, PACKED_FILE_PREFIX);
}

/* A rank that comes meanwhile either keeps the folder from going or makes it again. */
static void remove_if_unused(const char *folder)
{
    g_autoptr(GPtrArray) names = node_folder_list(folder, "");
    for (unsigned i = 0; i < names->len; i++) {
        if (belongs_to_a_rank(folder, names->pdata[i]))
            return;
    }
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (!g_str_equal(names->pdata[i], PACK_LOCK_NAME))
            (void)!remove(path);
    }
    g_autofree char *lock = g_build_filename(folder, PACK_LOCK_NAME, NULL);
    g_autofree char *job_scratch = g_path_get_dirname(folder);
    if (unlink(lock) == 0 && rmdir(folder) == 0)
        rmdir(job_scratch);
}

/* Once a packer has been there, its lock is the last file to go. */
static bool was_used_by_ranks(const char *folder)
{
    static const char *const signs[] = {RANK_FILE_PREFIX, DRAFT_FILE_PREFIX, ENDED_FILE_PREFIX,
                                        COLLECTOR_LOCK_NAME, PACK_LOCK_NAME};
    g_autoptr(GPtrArray) names = node_folder_list(folder, "");
    for (unsigned i = 0; i < names->len; i++) {
        for (size_t sign = 0; sign < G_N_ELEMENTS(signs); sign++) {
            if (g_str_has_prefix(names->pdata[i], signs[sign]))
                return true;
        }
    }
    return names->len == 0;
}

/* Packing empties and removes the folder, so it must be one of ours. */
static int check_folder(const char *folder, struct error *error)
{
    struct stat status;
    if (lstat(folder, &status) != 0)
        return error_set(error, "cannot read %s: %m", folder);
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077) == 0 &&
        was_used_by_ranks(folder))
        return 0;
    errno = EPERM;
    return error_set(error, "%s is not a node folder of this user", folder);
}

int pack_node_folder(const char *node_folder, const char *results, struct error *error)
{
    if (check_folder(node_folder, error) != 0)
        return errno == ENOENT ? 0 : -1;
    int running = claim_ended_ranks(node_folder);
    int lock = take_pack_lock(node_folder);
    if (lock < 0 && errno == ETIMEDOUT)
        return error_set(error, "another packer of %s does not finish: is %s stalled?", node_folder,
                         results);
    if (lock < 0)
        return errno == ENOENT ? 0 : error_set(error, "cannot lock %s: %m", node_folder);

    g_autofree char *name = g_path_get_basename(node_folder);
    struct probe_node node = {.name = name, .folder = node_folder, .results = results};
    int result = shipment_send(&node, error);
    if (result == 0 && running == 0)
        remove_if_unused(node_folder);
    close(lock);
    return result == 0 ? running : -1;
}
