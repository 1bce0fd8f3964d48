/* The site's policy, and the decision that it makes for one job. Needs only libc and libyaml, and
 * is safe to call from several threads. docs/policy.md describes the file. */
#ifndef MPIPROF_POLICY_H
#define MPIPROF_POLICY_H

#include <sys/types.h>

#include "common/plan.h"
#include "policies/spec.h"
#include "sampler/preload/hash.h"

#define POLICY_DEFAULT_PATH SYSCONFDIR "/mpiprof/policy.yaml"

struct text_list {
    const char **items; /* ends with NULL unless count is 0 */
    size_t count;
};

enum policy_place {
    POLICY_ON_NODE,
    POLICY_IN_SWEEP,
};

enum mail_when {
    MAIL_ALWAYS,
    MAIL_FINDINGS,
    MAIL_REQUESTED,
    MAIL_NEVER,
};

struct mail_policy {
    enum mail_when when;
    enum policy_place send;
    struct text_list command; /* a program and its first arguments */
    const char *from;         /* or NULL */
    const char *to;           /* the default address; "%u" is the user's name */
    struct text_list domains; /* globs; empty: any */
    uint64_t min_runtime_ns;
    uint64_t max_attachment; /* bytes */
};

/* 0 means no limit. */
struct retention_policy {
    uint64_t reports_ns;
    uint64_t raw_ns;
    uint64_t max_store_bytes;
};

struct rule_list {
    struct rule *items; /* see rule.h */
    size_t count;
};

/* Read-only. All that it points to lives until policy_destroy(). */
struct policy {
    const char *path;        /* absolute; NULL if there was no file */
    uint64_t digest;         /* of its text: see policy_digest() */
    const char *store;       /* absolute, or NULL if the site names none */
    const char *scratch;     /* the same */
    const char *admin_group; /* a group's name or number, or NULL */
    enum policy_place aggregate;
    struct mail_policy mail;
    struct retention_policy retention;

    /* What every plan starts from: limits, curve, collector, uncore. For the log's path, see
     * policy_expand(). */
    struct plan base;
    const char *log_path;
    uint32_t max_hz, max_backtrace_depth;
    const char *default_spec;
    bool default_profiles; /* default_spec is not `off` */
    struct profile_list profiles;
    struct rule_list rules;

    struct allocation *allocations;
};

/* Reads the policy at `path`. With NULL it reads POLICY_DEFAULT_PATH, or gives the defaults if that
 * does not exist. An error starts with "FILE:LINE: KEY: ". */
struct policy *policy_load(const char *path, struct error *error);

/* Reads a policy from memory. `name` stands for the file in errors. */
struct policy *policy_parse(const char *name, const char *text, size_t size, struct error *error);

/* Adds the next part of a policy's text to its digest. */
#define POLICY_DIGEST_OF_NO_FILE 0
#define POLICY_DIGEST_START 1
static inline uint64_t policy_digest(uint64_t digest, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = hash_number(digest, (unsigned char)text[i]);
    return digest;
}

/* Accepts NULL and keeps errno. */
void policy_destroy(struct policy *policy);

/* The job as Slurm records it. A text that is NULL, or a count of 0, matches no rule on it. */
struct job_facts {
    uint64_t id; /* of a heterogeneous job, the leader's */
    uid_t uid;
    gid_t gid;
    const char *user;          /* NULL: looked up from uid, if the policy needs it */
    const char *const *groups; /* ends with NULL. NULL: gid and the user's groups are looked up */
    const char *partition, *account, *qos, *name;
    /* The step's program. NULL for a batch script or a launcher's daemon: rules on executables
     * then go into the plan, for each process to apply. */
    const char *executable;
    uint32_t nodes, tasks;
};

struct decision {
    struct spec spec;           /* spec.plan is final: PLAN_OFF means that the job is left alone */
    size_t rule;                /* the rule that matched, from 1; 0 for none */
    bool overruled;             /* a lock set the user's SPEC aside: show them `reason` */
    bool depends_on_executable; /* another step of the job may get another decision */
    char reason[512];           /* one line, such as "rule 2 (line 14) locks this job to 'off'" */
};

/* Whether any rule needs more than id, uid, gid and executable. If not, Slurm need not be asked. */
bool policy_needs_job_record(const struct policy *policy);

/* False if no job is profiled unless its user asks, so that a step with no option needs nothing. */
bool policy_profiles_unasked(const struct policy *policy);

/* Whether a job that does not ask is left alone, whatever the facts are that `job` lacks. */
bool policy_spares(const struct policy *policy, const struct job_facts *job);

/* A share that draws every unasked job that is profiled, of those that agree with what `job` tells
 * besides its id, and with `any_owner` besides its user and groups. See share_draws_job(). */
uint64_t policy_share_like(const struct policy *policy, const struct job_facts *job,
                           bool any_owner);

/* Checks a user's SPEC at submission, with the site's profiles. "" means "adaptive". */
int policy_check_spec(const struct policy *policy, const char *user_spec, struct error *error);

/* Fails unless `address` is valid and in a domain that the site allows. A bare name is local. */
int policy_check_address(const struct policy *policy, const char *address, struct error *error);

/* Decides what `job` gets. `user_spec` is NULL if the user gave no option and "" for a bare one.
 * `job` is NULL outside Slurm: profiles and limits apply then, but no rule. Fails only on a bad
 * SPEC. */
int policy_decide(const struct policy *policy, const struct job_facts *job, const char *user_spec,
                  struct decision *decision, struct error *error);

/* On a node, for a plan that came from the user's side: restores the site's limits and settings,
 * and applies a locked rule that the user and groups alone decide. Reads only id, uid and gid
 * (or user and groups) of `job`. */
void policy_enforce(const struct policy *policy, const struct job_facts *job, struct plan *plan);

/* Writes `pattern` with %u (user), %j (job id) and %% filled in; "" if it is NULL or too long. */
void policy_expand(const char *pattern, const struct job_facts *job, char *text, size_t size);

/* Sends the caller's later log lines to the site's log of this job, at the site's level. Call it as
 * the job's user. */
void policy_open_log(const struct policy *policy, uint64_t job_id);

#endif
