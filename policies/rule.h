/* One rule of a policy, and whether a job meets its conditions. */
#ifndef MPIPROF_RULE_H
#define MPIPROF_RULE_H

#include "policies/policy.h"

/* A job must meet every condition. An empty list, or a count of 0, is no condition. */
struct conditions {
    struct text_list partitions, accounts, qos, names; /* globs */
    struct text_list users, groups;                    /* globs, or ids */
    struct text_list executables;                      /* see executable_matches() */
    uint32_t min_nodes, max_nodes, min_tasks, max_tasks;
};

struct rule {
    struct conditions match;
    const char *use;   /* a valid SPEC */
    bool profiles;     /* it is not `off` */
    uint64_t fraction; /* of SHARE_WHOLE: the matching jobs that get `use`; the others get `off` */
    bool locked;
    size_t line;
};

#define USER_NAME_SIZE 256

/* Returns job->user, or else looks the name up and writes it to `name`; the uid if it has none. */
const char *job_user_name(const struct job_facts *job, char name[USER_NAME_SIZE]);

/* Returns the key of the first condition that the job fails, or NULL. `executable` is not among
 * them, since it may only be known later. */
const char *rule_unmet_condition(const struct rule *rule, const struct job_facts *job);

/* Takes out the conditions on what `job` does not tell. Returns whether there were any. */
bool rule_drop_unknown(struct rule *rule, const struct job_facts *job);

/* The same for those on user and group. */
bool rule_drop_owner(struct rule *rule);

bool rule_matches_owner(const struct rule *rule, const struct job_facts *job);

/* True if the rule names no executable. `executable` may be NULL. */
bool rule_matches_executable(const struct rule *rule, const char *executable);

/* Returns `executable`, or NULL if the rule may yet match the path that this name leads to. */
const char *rule_known_executable(const struct rule *rule, const char *executable);

/* Whether it has a condition on anything but user, group and executable. */
bool rule_needs_job_record(const struct rule *rule);

#endif
