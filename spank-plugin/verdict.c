#include "spank-plugin/verdict.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/results.h"
#include "policies/draw.h"
#include "spank-plugin/errand.h"
#include "spank-plugin/variables.h"

const char *verdict_format(const struct verdict *verdict, char text[VERDICT_TEXT_SIZE])
{
    if (verdict->plan.mode == PLAN_OFF)
        return NULL;
    plan_format(&verdict->plan, text, PLAN_TEXT_MAX);
    size_t length = strlen(text);
    snprintf(text + length, VERDICT_TEXT_SIZE - length, " %s", verdict->results);
    return text;
}

int verdict_parse(const char *text, struct verdict *verdict, struct error *error)
{
    char plan[PLAN_TEXT_MAX];
    size_t length = strcspn(text, " ");
    const char *results = text + length + 1;
    if (length >= sizeof plan || text[length] == '\0' || results[0] != '/' ||
        strlen(results) >= sizeof verdict->results)
        return error_set(error, ENV_VERDICT " is not what srun wrote");
    snprintf(plan, sizeof plan, "%.*s", (int)length, text);
    snprintf(verdict->results, sizeof verdict->results, "%s", results);
    return plan_parse(plan, &verdict->plan, error);
}

struct claim {
    const struct policy *policy;
    const struct job_record *record;
    const char *dir;
};

/* A step that asks speaks for a job that had not asked, or had asked for no particular mail. */
static int add_wishes(const char *results, const struct job_record *wish, struct error *error)
{
    struct job_record record;
    if (job_record_read(results, &record, error) < 0)
        return -1;
    bool new_mail =
        wish->mail != SPEC_MAIL_UNSAID &&
        (wish->mail != record.mail || strcmp(wish->mail_address, record.mail_address) != 0);
    if (!wish->requested || (record.requested && !new_mail))
        return 0;
    record.requested = 1;
    record.mail = wish->mail;
    JOB_RECORD_SET(record.mail_address, wish->mail_address);
    JOB_RECORD_SET(record.spec, wish->spec);
    return job_record_write(results, &record, error);
}

static int claim_results(const void *data, void *results, struct error *error)
{
    const struct claim *claim = data;
    char folder[PATH_MAX];
    bool has_folder =
        results_user_folder(claim->policy->store, claim->policy->admin_group, folder, error) == 0;
    if (has_folder && claim->dir == NULL && claim->policy->retention.max_store_bytes != 0 &&
        path_exists(folder, RESULTS_OVER_SHARE))
        return error_set(error,
                         "%s holds more than your share of the store: remove jobs there, or "
                         "release kept ones, and wait for the next sweep; or give dir=PATH",
                         folder);
    if ((!has_folder && claim->dir == NULL) ||
        results_claim(has_folder ? folder : NULL, claim->dir, claim->record, results, error) < 0)
        return -1;
    return add_wishes(results, claim->record, error);
}

static int open_results(const struct policy *policy, const struct spec *spec,
                        struct job_record *record, char results[PATH_MAX], struct error *error)
{
    char described[SPEC_MAX_LENGTH];
    spec_describe(&spec->plan, described);
    JOB_RECORD_SET(record->spec, described);
    JOB_RECORD_SET(record->mail_address, spec->mail_address);
    JOB_RECORD_SET(record->policy, policy->path);
    record->requested = spec->plan.requested;
    record->mail = spec->mail;

    struct claim claim = {policy, record, spec->dir[0] == '/' ? spec->dir : NULL};
    char here[PATH_MAX], dir[PATH_MAX];
    if (claim.dir == NULL && spec->dir[0] != '\0') {
        if (getcwd(here, sizeof here) == NULL || path_join(dir, here, spec->dir) < 0)
            return error_set(error, "dir=%s: %m", spec->dir);
        claim.dir = dir;
    }
    return errand_run(ERRAND_STORE, claim_results, &claim, results, PATH_MAX, error);
}

/* Asks Slurm only if a rule needs it, or if the step is to be profiled. */
static int consult(const struct policy *policy, const struct step *step, struct slurm_job *job,
                   struct decision *decision, struct error *error)
{
    struct job_facts facts = step->facts;
    if (!policy_needs_job_record(policy)) {
        if (policy_decide(policy, &facts, step->request, decision, error) < 0)
            return -1;
        if (decision->spec.plan.mode == PLAN_OFF)
            return 0;
    }
    if (step->load_job(step->facts.id, job, error) < 0)
        return -1;
    facts.id = job->record.id;
    facts.partition = job->record.partition;
    facts.account = job->record.account;
    facts.qos = job->record.qos;
    facts.name = job->record.name;
    facts.nodes = (uint32_t)job->record.nodes;
    facts.tasks = job->tasks;
    return policy_decide(policy, &facts, step->request, decision, error);
}

static void announce(const struct step *step, const struct decision *decision,
                     struct verdict *verdict)
{
    const char *lock = decision->overruled ? decision->reason : "";
    if (verdict->plan.mode == PLAN_OFF)
        error_set(&verdict->notice, "%s", lock);
    else if (step->request != NULL && step->results == NULL)
        error_set(&verdict->notice, "%s%sthe report will be in %s", lock, *lock ? "; " : "",
                  verdict->results);
}

/* A job that was submitted to several is told the whole list, and not which one it got. */
static const char *unless_list(const char *text)
{
    return text != NULL && strchr(text, ',') == NULL ? text : NULL;
}

static struct job_facts with_kind(struct job_facts facts, const struct job_kind *kind)
{
    facts.partition = unless_list(kind->partition);
    facts.account = kind->account;
    facts.qos = unless_list(kind->qos);
    facts.nodes = kind->nodes;
    return facts;
}

void verdict_set_precedent(const char *folder, const struct policy *policy, const struct step *step,
                           time_t now)
{
    const struct unasked_job job = {step->facts.id, step->kind, step->facts.executable, now};
    for (enum precedent_basis basis = PRECEDENT_POLICY; basis < PRECEDENT_NONE; basis++) {
        struct job_facts told =
            basis >= PRECEDENT_KIND ? with_kind(step->facts, step->kind) : (struct job_facts){0};
        if (basis < PRECEDENT_EXECUTABLE)
            told.executable = NULL;
        uint64_t share = policy_share_like(policy, &told, basis < PRECEDENT_OWNER);
        if (!share_draws_job(share, job.id)) {
            precedent_set(folder, policy->digest, &job, basis, share);
            return;
        }
    }
}

static bool kind_rules_out_profiling(const struct policy *policy, const struct step *step)
{
    if (step->request != NULL || step->kind == NULL)
        return false;
    const struct job_facts facts = with_kind(step->facts, step->kind);
    return policy_spares(policy, &facts);
}

static int decide(const struct policy *policy, const struct step *step, struct verdict *verdict,
                  struct error *error)
{
    if (policy == NULL)
        return error_set(error, "%s", step->obstacle);
    if (step->request == NULL && !policy_profiles_unasked(policy))
        return 0;
    if (kind_rules_out_profiling(policy, step)) {
        memo_key(step->facts.id, NULL, false, verdict->key);
        return 0;
    }
    struct slurm_job job;
    struct decision decision;
    if (consult(policy, step, &job, &decision, error) < 0)
        return -1;
    if (decision.spec.plan.mode != PLAN_OFF) {
        if (step->obstacle != NULL)
            return error_set(error, "%s", step->obstacle);
        char sampler[PATH_MAX];
        if (step->find_sampler != NULL && step->find_sampler(sampler, error) < 0)
            return -1;
        if (step->results != NULL)
            snprintf(verdict->results, sizeof verdict->results, "%s", step->results);
        else if (open_results(policy, &decision.spec, &job.record, verdict->results, error) < 0)
            return -1;
        verdict->plan = decision.spec.plan;
    }
    memo_key(step->facts.id, step->request, !decision.depends_on_executable, verdict->key);
    announce(step, &decision, verdict);
    return 0;
}

void verdict_decide(const struct policy *policy, const struct step *step, struct verdict *verdict)
{
    memset(verdict, 0, sizeof *verdict);
    plan_init(&verdict->plan);
    memo_key(step->facts.id, step->request, true, verdict->key);
    struct error error;
    verdict->failed = decide(policy, step, verdict, &error) < 0;
    if (verdict->failed)
        error_set(&verdict->notice, "not profiling: %s", error.text);
}
