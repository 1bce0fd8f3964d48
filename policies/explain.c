#include "policies/explain.h"

#include <string.h>

#include "policies/quantity.h"
#include "policies/rank_choice.h"
#include "policies/rule.h"

#define LABEL "%-15s"

static const char *or_else(const char *text, const char *otherwise)
{
    return text != NULL && text[0] != '\0' ? text : otherwise;
}

static void print_list(FILE *out, const char *before, const struct text_list *list,
                       const char *between)
{
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i == 0 ? before : between, list->items[i]);
}

static void print_count(FILE *out, const char *name, uint32_t count)
{
    if (count > 0)
        fprintf(out, ", %s %u", name, count);
}

static void print_rule(const struct rule *rule, size_t number, FILE *out)
{
    const struct conditions *match = &rule->match;
    char label[32], share[QUANTITY_TEXT_SIZE];
    snprintf(label, sizeof label, "rule %zu", number);
    fprintf(out, LABEL "%s%s for %s%% of jobs", label, rule->use, rule->locked ? " (locked)" : "",
            quantity_format_decimal(rule->fraction, SHARE_DECIMALS, share));
    print_list(out, ", partition ", &match->partitions, " or ");
    print_list(out, ", account ", &match->accounts, " or ");
    print_list(out, ", qos ", &match->qos, " or ");
    print_list(out, ", user ", &match->users, " or ");
    print_list(out, ", group ", &match->groups, " or ");
    print_list(out, ", name ", &match->names, " or ");
    print_list(out, ", executable ", &match->executables, " or ");
    print_count(out, "min_nodes", match->min_nodes);
    print_count(out, "max_nodes", match->max_nodes);
    print_count(out, "min_tasks", match->min_tasks);
    print_count(out, "max_tasks", match->max_tasks);
    fputc('\n', out);
}

static void print_sampling(const struct plan *plan, FILE *out)
{
    const struct adaptive_curve *curve = &plan->adaptive;
    char number[QUANTITY_TEXT_SIZE], always[SPEC_MAX_LENGTH];
    fprintf(out, LABEL, "adaptive");
    for (uint32_t i = 0; i < curve->tiers.count; i++) {
        const struct tier *tier = &curve->tiers.tiers[i];
        if (tier->ranks > 0)
            fprintf(out, "%u", tier->ranks);
        else
            fprintf(out, "%s%%", quantity_format_decimal(tier->share, SHARE_DECIMALS, number));
        fprintf(out, " of up to %u ranks; else ", tier->up_to);
    }
    fprintf(out, "%s x sqrt N, from %u to %u ranks\n",
            quantity_format_decimal(curve->factor_milli, 3, number), curve->min, curve->max);
    rank_list_format(&plan->always, always, sizeof always);
    if (always[0] != '\0' || plan->always_last)
        fprintf(out, LABEL "%s%s%s\n", "always_sample", always,
                always[0] != '\0' && plan->always_last ? "+" : "", plan->always_last ? "last" : "");
}

static void print_limits(const struct policy *policy, FILE *out)
{
    char trace[QUANTITY_TEXT_SIZE], scratch[QUANTITY_TEXT_SIZE];
    fprintf(out, LABEL "%s of trace a rank, %s of scratch a node, %u Hz, stacks %u deep", "limits",
            quantity_format_bytes(policy->base.max_trace_per_rank, trace),
            quantity_format_bytes(policy->base.max_scratch_per_node, scratch), policy->max_hz,
            policy->max_backtrace_depth);
    if (policy->base.max_sampled_ranks > 0)
        fprintf(out, ", %u sampled ranks", policy->base.max_sampled_ranks);
    fputc('\n', out);
}

static const char *place_name(enum policy_place place)
{
    return place == POLICY_ON_NODE ? "on the job's last node" : "by the sweep";
}

static void print_mail(const struct mail_policy *mail, FILE *out)
{
    static const char *const times[] = {"always", "when there are findings", "when requested",
                                        "never"};
    char number[QUANTITY_TEXT_SIZE];
    fprintf(out, LABEL "%s", "mail", times[mail->when]);
    if (mail->when != MAIL_NEVER) {
        if (mail->min_runtime_ns > 0)
            fprintf(out, ", for runs of %s or more",
                    quantity_format_duration(mail->min_runtime_ns, number));
        fprintf(out, ", to %s, from %s", mail->to, or_else(mail->from, "the user"));
        print_list(out, ", only within ", &mail->domains, " or ");
        fprintf(out, "\n" LABEL "attaching up to %s, sent %s", "",
                quantity_format_bytes(mail->max_attachment, number), place_name(mail->send));
        print_list(out, " with ", &mail->command, " ");
    }
    fputc('\n', out);
}

static void print_retention(const struct retention_policy *retention, FILE *out)
{
    char reports[QUANTITY_TEXT_SIZE] = "forever", raw[QUANTITY_TEXT_SIZE] = "as long";
    char size[QUANTITY_TEXT_SIZE] = "any size";
    if (retention->reports_ns > 0)
        quantity_format_duration(retention->reports_ns, reports);
    if (retention->raw_ns > 0)
        quantity_format_duration(retention->raw_ns, raw);
    if (retention->max_store_bytes > 0)
        quantity_format_bytes(retention->max_store_bytes, size);
    fprintf(out, LABEL "reports %s, raw data %s, in a store of %s\n", "retention", reports, raw,
            size);
}

void explain_policy(const struct policy *policy, FILE *out)
{
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    const struct plan *base = &policy->base;
    fputs(policy->path != NULL ? "The policy is valid.\n"
                               : "There is no " POLICY_DEFAULT_PATH ". These are the defaults.\n",
          out);
    fprintf(out, LABEL "%s\n", "store", or_else(policy->store, "not set"));
    fprintf(out, LABEL "%s\n", "scratch", or_else(policy->scratch, "not set"));
    fprintf(out, LABEL "%s\n", "admin_group", or_else(policy->admin_group, "none"));
    for (size_t i = 0; i < policy->profiles.count; i++)
        fprintf(out, LABEL "%s: %s\n", "profile", policy->profiles.items[i].name,
                policy->profiles.items[i].spec);
    for (size_t i = 0; i < policy->rules.count; i++)
        print_rule(&policy->rules.items[i], i + 1, out);
    fprintf(out, LABEL "%s\n", "default", policy->default_spec);
    print_sampling(base, out);
    print_limits(policy, out);
    fprintf(out, LABEL "%u looks a second, on cores: %s\n", "collector", base->looks_hz,
            or_else(base->collector_cores, "any"));
    fprintf(out, LABEL "%s\n", "uncore", base->uncore ? "allowed" : "not allowed");
    fprintf(out, LABEL "%s, to %s\n", "log", levels[base->log_level],
            or_else(policy->log_path, "no file of the site's"));
    fprintf(out, LABEL "%s\n", "aggregate", place_name(policy->aggregate));
    print_mail(&policy->mail, out);
    print_retention(&policy->retention, out);
}

static void print_rules_tried(const struct policy *policy, const struct job_facts *job, FILE *out)
{
    for (size_t i = 0; i < policy->rules.count; i++) {
        const struct rule *rule = &policy->rules.items[i];
        const char *unmet = rule_unmet_condition(rule, job);
        fprintf(out, "rule %zu (line %zu): ", i + 1, rule->line);
        if (unmet == NULL && rule_matches_executable(rule, job->executable)) {
            fputs("matches\n", out);
            return;
        }
        if (unmet == NULL && rule_known_executable(rule, job->executable) == NULL)
            fputs("depends on the executable, so each process checks it\n", out);
        else
            fprintf(out, "no match on '%s'\n", or_else(unmet, "executable"));
    }
}

static void print_executables(const struct plan *plan, FILE *out)
{
    for (const char *entry = plan->executables, *end; (end = strchr(entry, '\n')) != NULL;
         entry = end + 1)
        fprintf(out, LABEL "%s %.*s\n", entry == plan->executables ? "programs" : "",
                entry[0] == '+' ? "profile" : "leave alone", (int)(end - entry - 1), entry + 1);
}

int explain_decision(const struct policy *policy, const struct job_facts *job,
                     const char *user_spec, FILE *out, struct error *error)
{
    struct decision decision;
    if ((user_spec != NULL && policy_check_spec(policy, user_spec, error) != 0) ||
        policy_decide(policy, job, user_spec, &decision, error) != 0)
        return -1;
    const struct plan *plan = &decision.spec.plan;
    char spec[SPEC_MAX_LENGTH];
    spec_describe(plan, spec);
    print_rules_tried(policy, job, out);
    fprintf(out, LABEL "%s\n", "plan", spec);
    fprintf(out, LABEL "%s%s\n", "because", decision.reason,
            decision.overruled ? ", whatever the user asks" : "");
    if (plan->mode == PLAN_OFF)
        return 0;
    fprintf(out, LABEL "%u of %u ranks\n", "sampled", rank_choice_count(plan, job->tasks),
            job->tasks);
    print_executables(plan, out);
    print_limits(policy, out);
    return 0;
}

void explain_ranks(const struct plan *plan, uint32_t ranks, FILE *out)
{
    struct rank_choice choice;
    rank_choice_prepare(&choice, plan, ranks);
    for (uint32_t rank = 0; rank < ranks && !ferror(out); rank++) {
        if (rank_choice_prepared_reason(&choice, rank) != RANK_NOT_CHOSEN)
            fprintf(out, "%u\n", rank);
    }
}
