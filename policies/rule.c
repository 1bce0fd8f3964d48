#include "policies/rule.h"

#include <errno.h>
#include <fnmatch.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/results.h"

#define ID_TEXT_SIZE 16
#define MAX_GROUP_ENTRY_BYTES (16U << 20)

static bool any_matches(const struct text_list *globs, const char *text, int flags)
{
    for (size_t i = 0; text != NULL && i < globs->count; i++) {
        if (fnmatch(globs->items[i], text, flags) == 0)
            return true;
    }
    return false;
}

static bool meets(const struct text_list *globs, const char *text, int flags)
{
    return globs->count == 0 || any_matches(globs, text, flags);
}

static bool any_is_id(const struct text_list *globs, unsigned id)
{
    char text[ID_TEXT_SIZE];
    snprintf(text, sizeof text, "%u", id);
    for (size_t i = 0; i < globs->count; i++) {
        /* The other way round, so that only a whole number matches and never a glob. */
        if (fnmatch(text, globs->items[i], 0) == 0)
            return true;
    }
    return false;
}

const char *job_user_name(const struct job_facts *job, char name[USER_NAME_SIZE])
{
    if (job->user != NULL)
        return job->user;
    results_user_name(job->uid, name, USER_NAME_SIZE);
    return name;
}

static bool group_matches(const struct text_list *globs, gid_t gid)
{
    if (any_is_id(globs, gid))
        return true;
    bool matches = false;
    int status = ERANGE;
    /* The entry lists every member, so it can be large. */
    for (size_t size = 16384; status == ERANGE && size <= MAX_GROUP_ENTRY_BYTES; size *= 4) {
        struct group entry, *found = NULL;
        char *buffer = malloc(size);
        status = buffer != NULL ? getgrgid_r(gid, &entry, buffer, size, &found) : ENOMEM;
        matches = found != NULL && any_matches(globs, entry.gr_name, 0);
        free(buffer);
    }
    return matches;
}

static bool meets_groups(const struct text_list *globs, const struct job_facts *job)
{
    if (globs->count == 0)
        return true;
    if (job->groups != NULL) {
        const char *const *group = job->groups;
        while (*group != NULL && !any_matches(globs, *group, 0))
            group++;
        return *group != NULL;
    }
    char name[USER_NAME_SIZE];
    int count = NGROUPS_MAX;
    gid_t *gids = malloc(NGROUPS_MAX * sizeof *gids);
    bool matches = false;
    if (gids != NULL && getgrouplist(job_user_name(job, name), job->gid, gids, &count) >= 0) {
        for (int i = 0; i < count && !matches; i++)
            matches = group_matches(globs, gids[i]);
    }
    free(gids);
    return matches;
}

static bool meets_users(const struct text_list *globs, const struct job_facts *job)
{
    char name[USER_NAME_SIZE];
    return globs->count == 0 || any_is_id(globs, job->uid) ||
           any_matches(globs, job_user_name(job, name), 0);
}

static bool within(uint32_t count, uint32_t max)
{
    return max == 0 || (count > 0 && count <= max);
}

const char *rule_unmet_condition(const struct rule *rule, const struct job_facts *job)
{
    const struct conditions *match = &rule->match;
    if (!meets(&match->partitions, job->partition, 0))
        return "partition";
    /* Slurm stores accounts and QOS in lower case, however they were typed. */
    if (!meets(&match->accounts, job->account, FNM_CASEFOLD))
        return "account";
    if (!meets(&match->qos, job->qos, FNM_CASEFOLD))
        return "qos";
    if (!meets(&match->names, job->name, 0))
        return "name";
    if (job->nodes < match->min_nodes)
        return "min_nodes";
    if (!within(job->nodes, match->max_nodes))
        return "max_nodes";
    if (job->tasks < match->min_tasks)
        return "min_tasks";
    if (!within(job->tasks, match->max_tasks))
        return "max_tasks";
    /* Last, because these may ask a directory server. */
    if (!meets_users(&match->users, job))
        return "user";
    return meets_groups(&match->groups, job) ? NULL : "group";
}

static bool drop_list(struct text_list *globs, const char *text)
{
    bool drops = text == NULL && globs->count > 0;
    if (drops)
        globs->count = 0;
    return drops;
}

static bool drop_bounds(uint32_t *min, uint32_t *max, uint32_t count)
{
    bool drops = count == 0 && (*min > 0 || *max > 0);
    if (drops)
        *min = *max = 0;
    return drops;
}

bool rule_drop_unknown(struct rule *rule, const struct job_facts *job)
{
    struct conditions *match = &rule->match;
    int dropped = drop_list(&match->partitions, job->partition) +
                  drop_list(&match->accounts, job->account) + drop_list(&match->qos, job->qos) +
                  drop_list(&match->names, job->name) +
                  drop_list(&match->executables, rule_known_executable(rule, job->executable)) +
                  drop_bounds(&match->min_nodes, &match->max_nodes, job->nodes) +
                  drop_bounds(&match->min_tasks, &match->max_tasks, job->tasks);
    return dropped > 0;
}

bool rule_drop_owner(struct rule *rule)
{
    return drop_list(&rule->match.users, NULL) + drop_list(&rule->match.groups, NULL) > 0;
}

bool rule_matches_owner(const struct rule *rule, const struct job_facts *job)
{
    return meets_users(&rule->match.users, job) && meets_groups(&rule->match.groups, job);
}

bool rule_matches_executable(const struct rule *rule, const char *executable)
{
    const struct text_list *globs = &rule->match.executables;
    for (size_t i = 0; executable != NULL && i < globs->count; i++) {
        if (executable_matches(globs->items[i], executable))
            return true;
    }
    return globs->count == 0;
}

const char *rule_known_executable(const struct rule *rule, const char *executable)
{
    if (executable == NULL || executable[0] == '/' || rule_matches_executable(rule, executable))
        return executable;
    const struct text_list *globs = &rule->match.executables;
    for (size_t i = 0; i < globs->count; i++) {
        if (strchr(globs->items[i], '/') != NULL)
            return NULL;
    }
    return executable;
}

bool rule_needs_job_record(const struct rule *rule)
{
    const struct conditions *match = &rule->match;
    return match->partitions.count > 0 || match->accounts.count > 0 || match->qos.count > 0 ||
           match->names.count > 0 || match->min_nodes > 0 || match->max_nodes > 0 ||
           match->min_tasks > 0 || match->max_tasks > 0;
}
