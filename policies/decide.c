/* From the policy, the job and the user's SPEC to one plan. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "policies/draw.h"
#include "policies/policy.h"
#include "policies/quantity.h"
#include "policies/rule.h"
#include "policies/words.h"

/* What the site wants for a job before the user is heard. */
struct wish {
    const struct rule *rule; /* NULL: the policy's default */
    bool profiles;
    bool locked;
};

static struct wish wish_of(const struct rule *rule, const struct job_facts *job)
{
    return (struct wish){rule, rule->profiles && share_draws_job(rule->fraction, job->id),
                         rule->locked};
}

/* `asked` is the user's SPEC, or NULL. */
static bool ends_profiled(struct wish wish, const struct spec *asked)
{
    return asked != NULL && !wish.locked ? asked->plan.mode != PLAN_OFF : wish.profiles;
}

/* Finds the first rule that matches. Rules that only the executable keeps from matching go into
 * `filter`, as plan.executables, since a script may yet start such a program. */
static struct wish find_wish(const struct policy *policy, const struct job_facts *job,
                             const struct spec *asked, char *filter, size_t size)
{
    struct wish wish = {.profiles = policy->default_profiles};
    const struct rule *first_profiling = NULL;
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct rule *next = &policy->rules.items[i];
        if (rule_unmet_condition(next, job) != NULL)
            continue;
        if (rule_matches_executable(next, job->executable)) {
            wish = wish_of(next, job);
            break;
        }
        bool profiled = ends_profiled(wish_of(next, job), asked);
        for (size_t k = 0; k < next->match.executables.count; k++)
            words_append(filter, size, "%c%s\n", profiled ? '+' : '-',
                         next->match.executables.items[k]);
        if (profiled && first_profiling == NULL &&
            rule_known_executable(next, job->executable) == NULL)
            first_profiling = next;
    }
    if (ends_profiled(wish, asked) || first_profiling == NULL)
        return wish;
    words_append(filter, size, "-*\n");
    return wish_of(first_profiling, job);
}

static bool depends_on_executable(const struct policy *policy, const struct job_facts *job)
{
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct rule *rule = &policy->rules.items[i];
        if (rule_unmet_condition(rule, job) == NULL)
            return rule->match.executables.count > 0;
    }
    return false;
}

static void apply_limits(const struct policy *policy, struct plan *plan)
{
    const struct plan *base = &policy->base;
    plan->adaptive = base->adaptive;
    plan->always = base->always;
    plan->always_last = base->always_last;
    plan->looks_hz = base->looks_hz;
    memcpy(plan->collector_cores, base->collector_cores, sizeof plan->collector_cores);
    plan->uncore = base->uncore;
    plan->log_level = base->log_level;
    plan->max_sampled_ranks = base->max_sampled_ranks;
    plan->max_trace_per_rank = base->max_trace_per_rank;
    plan->max_scratch_per_node = base->max_scratch_per_node;
    if (plan->cpu_samples_hz > policy->max_hz)
        plan->cpu_samples_hz = policy->max_hz;
    if (plan->backtrace_depth > policy->max_backtrace_depth)
        plan->backtrace_depth = policy->max_backtrace_depth;
}

static void finish_plan(const struct policy *policy, const struct job_facts *job, struct spec *spec)
{
    const struct job_facts self = {.uid = getuid()};
    /* Outside Slurm there is no id, and each rank may be deciding for itself: all must agree. */
    if (spec->seed_is_job)
        spec->plan.seed = job != NULL ? job->id : 0;
    apply_limits(policy, &spec->plan);
    policy_expand(policy->log_path, job != NULL ? job : &self, spec->plan.log_path,
                  sizeof spec->plan.log_path);
}

/* The policy's own SPECs were checked when it was read. */
static void start_from_wish(const struct policy *policy, struct wish wish, struct spec *spec)
{
    spec_init(spec, &policy->base);
    if (wish.profiles)
        spec_parse(wish.rule != NULL ? wish.rule->use : policy->default_spec, &policy->profiles,
                   spec, NULL);
    else
        spec->plan.mode = PLAN_OFF;
}

static void explain_wish(struct wish wish, const struct decision *decision, char *text, size_t size)
{
    char share[QUANTITY_TEXT_SIZE];
    const struct rule *rule = wish.rule;
    if (rule == NULL) {
        words_append(text, size, "no rule matches, and the site's default %s",
                     wish.profiles ? "profiles this job" : "is off");
        return;
    }
    words_append(text, size, "rule %zu (line %zu) ", decision->rule, rule->line);
    if (rule->profiles && !wish.profiles)
        words_append(text, size, "profiles %s%% of its jobs, and not this one%s",
                     quantity_format_decimal(rule->fraction, SHARE_DECIMALS, share),
                     rule->locked ? "; that is locked" : "");
    else
        words_append(text, size, "%s this job to '%.200s'", rule->locked ? "locks" : "sets",
                     rule->use);
}

static bool asks_the_same(const struct plan *a, const struct plan *b)
{
    char first[SPEC_MAX_LENGTH], second[SPEC_MAX_LENGTH];
    spec_describe(a, first);
    spec_describe(b, second);
    return strcmp(first, second) == 0;
}

/* A SPEC with a mode replaces the site's wish, and one without adds to it. A lock leaves the
 * user only the mail. */
static void hear_user(const struct policy *policy, struct wish wish, const char *user_spec,
                      const struct spec *asked, struct decision *decision)
{
    struct spec *spec = &decision->spec, wanted = *asked;
    if (wish.profiles && !asked->mode_given) {
        wanted = *spec;
        spec_parse(user_spec, &policy->profiles, &wanted, NULL);
    }
    if (wish.locked) {
        decision->overruled = !asks_the_same(&wanted.plan, &spec->plan) || wanted.dir[0] != '\0';
        if (asked->mail != SPEC_MAIL_UNSAID) {
            spec->mail = asked->mail;
            memcpy(spec->mail_address, asked->mail_address, sizeof spec->mail_address);
        }
    } else {
        *spec = wanted;
        if (wish.profiles && !asked->mode_given)
            words_append(decision->reason, sizeof decision->reason, "; the user adds to that");
        else
            snprintf(decision->reason, sizeof decision->reason, "the user asked for it");
    }
    spec->plan.requested = asked->plan.mode != PLAN_OFF && spec->plan.mode != PLAN_OFF;
}

static int parse_user_spec(const struct policy *policy, const char *text, struct spec *spec,
                           struct error *error)
{
    spec_init(spec, &policy->base);
    return spec_parse(text[0] != '\0' ? text : "adaptive", &policy->profiles, spec, error);
}

int policy_decide(const struct policy *policy, const struct job_facts *job, const char *user_spec,
                  struct decision *decision, struct error *error)
{
    struct spec asked;
    if (job == NULL && user_spec == NULL)
        user_spec = "";
    if (user_spec != NULL && parse_user_spec(policy, user_spec, &asked, error) != 0)
        return -1;

    memset(decision, 0, sizeof *decision);
    struct plan *plan = &decision->spec.plan;
    char filter[sizeof plan->executables] = "";
    struct wish wish = {0};
    if (job != NULL) {
        wish = find_wish(policy, job, user_spec != NULL ? &asked : NULL, filter, sizeof filter);
        decision->depends_on_executable = depends_on_executable(policy, job);
    }
    decision->rule = wish.rule != NULL ? (size_t)(wish.rule - policy->rules.items) + 1 : 0;
    start_from_wish(policy, wish, &decision->spec);
    explain_wish(wish, decision, decision->reason, sizeof decision->reason);
    if (user_spec != NULL)
        hear_user(policy, wish, user_spec, &asked, decision);
    if (plan->mode != PLAN_OFF && (filter[0] == '-' || strstr(filter, "\n-") != NULL))
        memcpy(plan->executables, filter, sizeof filter);
    finish_plan(policy, job, &decision->spec);
    return 0;
}

/* The rule that this user's every job hits, or NULL if that depends on more than the user. */
static const struct rule *rule_for_owner(const struct policy *policy, const struct job_facts *job)
{
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct rule *rule = &policy->rules.items[i];
        if (!rule_matches_owner(rule, job))
            continue;
        bool certain = !rule_needs_job_record(rule) && rule->match.executables.count == 0 &&
                       rule->fraction == SHARE_WHOLE;
        return certain ? rule : NULL;
    }
    return NULL;
}

void policy_enforce(const struct policy *policy, const struct job_facts *job, struct plan *plan)
{
    bool any_lock = false;
    for (size_t i = 0; i < policy->rules.count; i++)
        any_lock |= policy->rules.items[i].locked;
    const struct rule *rule = any_lock ? rule_for_owner(policy, job) : NULL;
    struct spec spec = {.plan = *plan};
    if (rule != NULL && rule->locked) {
        start_from_wish(policy, wish_of(rule, job), &spec);
        spec.plan.requested = plan->requested && spec.plan.mode != PLAN_OFF;
        /* The components of a heterogeneous job have other ids than the one that was used. */
        if (spec.seed_is_job && plan->seeded) {
            spec.seed_is_job = false;
            spec.plan.seed = plan->seed;
        }
    }
    finish_plan(policy, job, &spec);
    *plan = spec.plan;
}

int policy_check_spec(const struct policy *policy, const char *user_spec, struct error *error)
{
    struct spec spec;
    if (parse_user_spec(policy, user_spec, &spec, error) != 0)
        return -1;
    return spec.mail_address[0] == '\0' ? 0
                                        : policy_check_address(policy, spec.mail_address, error);
}

int policy_check_address(const struct policy *policy, const char *address, struct error *error)
{
    if (!mail_address_is_valid(address))
        return error_set(error, "'%.100s' is not one plain mail address", address);
    const struct text_list *domains = &policy->mail.domains;
    const char *at = strchr(address, '@');
    char allowed[512] = "";
    for (size_t i = 0; at != NULL && i < domains->count; i++) {
        if (fnmatch(domains->items[i], at + 1, FNM_CASEFOLD) == 0)
            return 0;
        words_append(allowed, sizeof allowed, "%s%s", i > 0 ? ", " : "", domains->items[i]);
    }
    if (allowed[0] == '\0')
        return 0;
    return error_set(error, "this site sends no mail to %s, only to %s", at + 1, allowed);
}

bool policy_needs_job_record(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rules.count; i++) {
        if (rule_needs_job_record(&policy->rules.items[i]))
            return true;
    }
    return false;
}

bool policy_profiles_unasked(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rules.count; i++) {
        if (policy->rules.items[i].profiles)
            return true;
    }
    return policy->default_profiles;
}

uint64_t policy_share_like(const struct policy *policy, const struct job_facts *job, bool any_owner)
{
    uint64_t share = 0;
    for (size_t i = 0; i < policy->rules.count; i++) {
        struct rule rule = policy->rules.items[i];
        bool may_miss = rule_drop_unknown(&rule, job);
        if (any_owner)
            may_miss |= rule_drop_owner(&rule);
        if (rule_unmet_condition(&rule, job) != NULL ||
            !rule_matches_executable(&rule, job->executable))
            continue;
        if (rule.profiles && rule.fraction > share)
            share = rule.fraction;
        if (!may_miss || share == SHARE_WHOLE)
            return share;
    }
    return policy->default_profiles ? SHARE_WHOLE : share;
}

bool policy_spares(const struct policy *policy, const struct job_facts *job)
{
    return !share_draws_job(policy_share_like(policy, job, false), job->id);
}

void policy_expand(const char *pattern, const struct job_facts *job, char *text, size_t size)
{
    char name[USER_NAME_SIZE];
    text[0] = '\0';
    for (const char *next = pattern; next != NULL && *next != '\0'; next++) {
        bool is_code = next[0] == '%' && next[1] != '\0';
        next += is_code;
        if (is_code && *next == 'u')
            words_append(text, size, "%s", job_user_name(job, name));
        else if (is_code && *next == 'j')
            words_append(text, size, "%" PRIu64, job->id);
        else
            words_append(text, size, "%c", *next);
    }
    if (strlen(text) + 1 == size)
        text[0] = '\0';
}

void policy_open_log(const struct policy *policy, uint64_t job_id)
{
    char path[PATH_MAX];
    policy_expand(policy->log_path, &(struct job_facts){.id = job_id, .uid = getuid()}, path,
                  sizeof path);
    log_set_level(policy->base.log_level);
    if (path[0] != '\0')
        log_open(path);
}
