#include "spank-plugin/membership.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/results.h"
#include "sampler/preload/hash.h"
#include "spank-plugin/errand.h"

#define LINK_PREFIX ".as."
#define MEMBER_FORMAT "%s.%u" /* the node and the job */
#define NOBODY_HAS_LEFT ".whole"

struct member {
    const char *results;
    const char *name;
};

static int enrol(const void *data, void *answer, struct error *error)
{
    (void)answer;
    const struct member *member = data;
    char pending[PATH_MAX];
    path_join(pending, member->results, RESULTS_PENDING);
    if (mkdir(pending, 0755) == 0) {
        chmod(pending, 0755);
        path_touch(pending, NOBODY_HAS_LEFT, NULL);
    }
    return path_touch(pending, member->name, error);
}

static int enrol_node(const struct scratch_job *job, const char *node, const char *results,
                      struct error *error)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, MEMBER_FORMAT, node, job->id);
    return errand_run(ERRAND_STORE, enrol, &(struct member){results, name}, NULL, 0, error);
}

void membership_be_missed(const struct scratch_job *job, const char *node, const char *results)
{
    enrol_node(job, node, results, NULL);
}

int membership_join(const struct scratch_job *job, const char *node, const char *results,
                    char scratch[PATH_MAX], struct error *error)
{
    char name[NAME_MAX + 1], link[PATH_MAX];
    snprintf(name, sizeof name, "%016" PRIx64, hash_text(0, results));
    if (path_join(scratch, job->folder, name) < 0 || (mkdir(scratch, 0700) < 0 && errno != EEXIST))
        return error_set(error, "cannot write to the scratch folder %s: %m", job->folder);
    snprintf(name, sizeof name, LINK_PREFIX MEMBER_FORMAT, node, job->id);
    path_join(link, scratch, name);
    if (symlink(results, link) < 0)
        return errno == EEXIST ? 0 : error_set(error, "cannot write to %s: %m", scratch);
    /* The node's other tasks are under way by now, so this one is profiled whatever happens. Should
     * the store take the data later, it renews the report. */
    struct error cause;
    if (enrol_node(job, node, results, &cause) < 0)
        log_info("the report may lack %s: %s", node, cause.text);
    return 0;
}

struct listing {
    struct dirent **entries;
    int count;
};

static int is_no_dot(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static struct listing list(const char *folder)
{
    struct listing listing = {0};
    listing.count = scandir(folder, &listing.entries, is_no_dot, NULL);
    return listing;
}

static void listing_clear(struct listing listing)
{
    for (int i = 0; i < listing.count; i++)
        free(listing.entries[i]);
    free(listing.entries);
}

/* The member's name if this entry of a scratch folder is a link to the results, else NULL. */
static const char *member_name(const struct dirent *entry)
{
    size_t length = strlen(LINK_PREFIX);
    return strncmp(entry->d_name, LINK_PREFIX, length) == 0 ? entry->d_name + length : NULL;
}

static bool find_results(const char *scratch, struct listing listing, char results[PATH_MAX])
{
    for (int i = 0; i < listing.count; i++) {
        char link[PATH_MAX];
        path_join(link, scratch, listing.entries[i]->d_name);
        ssize_t length =
            member_name(listing.entries[i]) ? readlink(link, results, PATH_MAX - 1) : -1;
        if (length > 0) {
            results[length] = '\0';
            return true;
        }
    }
    return false;
}

/* Tells results that their user deleted from a file system that is not mounted: what is left of
 * their path is a folder that is the user's or shared, which a mount point is not. */
static bool was_deleted(const char *results)
{
    struct stat status;
    char copy[PATH_MAX], *rest = copy;
    snprintf(copy, sizeof copy, "%s", results);
    if (stat(results, &status) == 0)
        return false;
    /* Root owns the mount points too. */
    for (bool is_parent = true; errno == ENOENT; is_parent = false) {
        rest = dirname(rest);
        if (stat(rest, &status) == 0)
            return (status.st_uid == geteuid() && (is_parent || geteuid() != 0)) ||
                   (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    }
    return false;
}

/* Ranks make their folder private. Whatever else the job has put here is not waited for. */
static bool is_node_folder(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && (status->st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

static int pack_all(const char *scratch, struct listing listing, const char *results,
                    const struct departure *departure)
{
    int result = 0;
    for (int i = 0; i < listing.count; i++) {
        char folder[PATH_MAX];
        struct stat status;
        if (path_join(folder, scratch, listing.entries[i]->d_name) == 0 &&
            lstat(folder, &status) == 0 && is_node_folder(&status) &&
            departure->pack(folder, results, departure->data) != 0)
            result = -1;
    }
    return result;
}

/* Where several slurmd share a host, they share the data too, and so they leave together. */
static int sign_out(struct listing listing, const char *results, const struct departure *departure)
{
    char pending[PATH_MAX], path[PATH_MAX];
    path_join(pending, results, RESULTS_PENDING);
    if (access(results, X_OK) < 0)
        return -1;
    if (path_join(path, pending, NOBODY_HAS_LEFT) == 0 && unlink(path) == 0)
        departure->first(results, departure->data);
    for (int i = 0; i < listing.count; i++) {
        const char *name = member_name(listing.entries[i]);
        if (name != NULL && path_join(path, pending, name) == 0 && unlink(path) < 0 &&
            errno != ENOENT)
            return -1;
    }
    if (rmdir(pending) == 0)
        departure->last(results, departure->data);
    return 0;
}

static int depart(const char *scratch, const struct departure *departure, bool for_good)
{
    char results[PATH_MAX];
    struct listing listing = list(scratch);
    int result = 0;
    if (find_results(scratch, listing, results) && !was_deleted(results)) {
        result = pack_all(scratch, listing, results, departure);
        if (result == 0 && for_good)
            result = sign_out(listing, results, departure);
    }
    listing_clear(listing);
    return result == 0 && for_good ? path_remove(scratch, NULL) : result;
}

static int depart_from_all(const struct scratch_job *job, const struct departure *departure,
                           bool for_good)
{
    struct listing listing = list(job->folder);
    int result = 0;
    for (int i = 0; i < listing.count; i++) {
        char scratch[PATH_MAX];
        path_join(scratch, job->folder, listing.entries[i]->d_name);
        if (depart(scratch, departure, for_good) < 0)
            result = -1;
    }
    listing_clear(listing);
    return result;
}

void membership_ship(const struct scratch_job *job, const struct departure *departure)
{
    depart_from_all(job, departure, false);
}

int membership_leave(const struct scratch_job *job, const struct departure *departure)
{
    return depart_from_all(job, departure, true);
}
