#include "policies/schema.h"

#include <inttypes.h>

#include "common/log.h"
#include "policies/quantity.h"
#include "policies/rule.h"
#include "policies/words.h"

/* Starts the definition of a key_reader. */
#define KEY_READER(name)                                                                           \
    static int name(struct reader *reader, const yaml_node_t *node,                                \
                    __attribute__((unused)) const struct key *key, void *target)

#define MAX_PATH_LENGTH 1024
#define LEAST_SIZE 4096
/* In slurm.conf a bare number is megabytes. Taken as bytes, such a cap would empty the store. */
#define NODE_LIMIT .min = LEAST_SIZE, .least_bare = 1 << 20
#define STORE_LIMIT .min = LEAST_SIZE, .least_bare = UINT64_MAX

/* Tools that rewrite YAML turn `off` into `false`. */
static const char *const off_words[] = {"off", "false", "no", "none", "never", NULL};

static int fail(struct reader *reader, const yaml_node_t *node, const char *message)
{
    return document_fail(&reader->document, node, "%s", message);
}

static bool is_word_of(const char *const *words, const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE &&
           choice_index(words, (const char *)node->data.scalar.value) >= 0;
}

static bool is_empty_list(const yaml_node_t *node)
{
    return document_list_length(node) == 0;
}

KEY_READER(read_version)
{
    uint32_t version = 0;
    (void)target;
    if (key_count(reader, node, key, &version) != 0 || version != POLICY_VERSION)
        return fail(reader, node, "this mpiprof reads only version 1");
    return 0;
}

static const char *read_spec_text(struct reader *reader, const yaml_node_t *node)
{
    return is_word_of(off_words, node) ? "off" : reader_join(reader, node);
}

static int check_spec(struct reader *reader, const yaml_node_t *node, const char *text,
                      bool *profiles)
{
    struct spec spec;
    spec_init(&spec, NULL);
    if (spec_parse(text, &reader->policy->profiles, &spec, reader->document.error) != 0)
        return reader_locate(reader, node);
    if (spec.dir[0] != '\0')
        return fail(reader, node, "dir= is for one job (the key 'store' is for all)");
    *profiles = spec.plan.mode != PLAN_OFF;
    return 0;
}

KEY_READER(read_default)
{
    struct policy *policy = target;
    if ((policy->default_spec = read_spec_text(reader, node)) == NULL)
        return -1;
    return check_spec(reader, node, policy->default_spec, &policy->default_profiles);
}

static int read_profile(struct reader *reader, const struct entry *entry, struct profile *profile)
{
    if (document_is_null(entry->value))
        return fail(reader, entry->key,
                    "has no SPEC (inside { }, put a SPEC with commas in quotes)");
    if (entry->name[0] == '\0' || strpbrk(entry->name, ",= ") != NULL || spec_is_word(entry->name))
        return fail(reader, entry->key,
                    "a profile's name is one word that does not already have a meaning in a SPEC");
    profile->name = reader_copy(reader, entry->key, entry->name);
    profile->spec = profile->name != NULL ? read_spec_text(reader, entry->value) : NULL;
    return profile->spec != NULL ? 0 : -1;
}

KEY_READER(read_profiles)
{
    struct profile_list *list = target;
    struct mapping mapping;
    if (document_mapping(&reader->document, node, &mapping) != 0 ||
        (list->items = reader_allocate(reader, node, mapping.count * sizeof *list->items)) == NULL)
        return -1;
    list->count = mapping.count;
    for (size_t i = 0; i < mapping.count; i++) {
        size_t entered = document_enter(&reader->document, mapping.entries[i].name, 0);
        if (read_profile(reader, &mapping.entries[i], &list->items[i]) != 0)
            return -1;
        document_leave(&reader->document, entered);
    }
    /* Only now, since a profile may name a later one. */
    for (size_t i = 0; i < mapping.count; i++) {
        size_t entered = document_enter(&reader->document, mapping.entries[i].name, 0);
        bool profiles;
        if (check_spec(reader, mapping.entries[i].value, list->items[i].spec, &profiles) != 0)
            return -1;
        document_leave(&reader->document, entered);
    }
    return 0;
}

#define CONDITION(name, reader, member)                                                            \
    {                                                                                              \
        name, reader, offsetof(struct conditions, member), 1, RANK_MAX, .never_empty = true        \
    }

static const struct key condition_keys[] = {
    CONDITION("partition", key_names, partitions),
    CONDITION("account", key_names, accounts),
    CONDITION("qos", key_names, qos),
    CONDITION("user", key_names, users),
    CONDITION("group", key_names, groups),
    CONDITION("name", key_texts, names),
    CONDITION("executable", key_names, executables),
    CONDITION("min_nodes", key_count, min_nodes),
    CONDITION("max_nodes", key_count, max_nodes),
    CONDITION("min_tasks", key_count, min_tasks),
    CONDITION("max_tasks", key_count, max_tasks),
    {0},
};

KEY_READER(read_conditions)
{
    const struct conditions *match = target;
    if (key_mapping(reader, node, key, target) != 0)
        return -1;
    if ((match->max_nodes > 0 && match->min_nodes > match->max_nodes) ||
        (match->max_tasks > 0 && match->min_tasks > match->max_tasks))
        return fail(reader, node, "a minimum is above its maximum, so no job can match");
    return 0;
}

KEY_READER(read_use)
{
    struct rule *rule = target;
    if ((rule->use = read_spec_text(reader, node)) == NULL)
        return -1;
    return check_spec(reader, node, rule->use, &rule->profiles);
}

KEY_READER(read_fraction)
{
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if ((strchr(text, '%') != NULL
             ? quantity_percent(text, target, NULL)
             : quantity_decimal(text, SHARE_DECIMALS + 2, SHARE_WHOLE, target, NULL)) != 0)
        return document_fail(&reader->document, node, "'%.60s' is no share such as 25%% or 0.25",
                             text);
    return 0;
}

static const struct key rule_keys[] = {
    {"match", read_conditions, offsetof(struct rule, match), .keys = condition_keys,
     .never_empty = true},
    {"use", read_use, .required = true},
    {"fraction", read_fraction, .offset = offsetof(struct rule, fraction)},
    {"locked", key_bool, .offset = offsetof(struct rule, locked)},
    {0},
};

static int read_item(struct reader *reader, const yaml_node_t *list, size_t index,
                     const struct key *key, void *item)
{
    size_t entered = document_enter(&reader->document, NULL, index + 1);
    if (key_mapping(reader, document_list_item(&reader->document, list, index), key, item) != 0)
        return -1;
    document_leave(&reader->document, entered);
    return 0;
}

KEY_READER(read_rules)
{
    struct rule_list *list = target;
    size_t count = document_list_length(node), glob_bytes = 0;
    if (count > POLICY_MAX_RULES)
        return document_fail(&reader->document, node, "more than %d rules", POLICY_MAX_RULES);
    if ((list->items = reader_allocate(reader, node, count * sizeof *list->items)) == NULL)
        return -1;
    for (; list->count < count; list->count++) {
        struct rule *rule = &list->items[list->count];
        const yaml_node_t *item = document_list_item(&reader->document, node, list->count);
        rule->line = item->start_mark.line + 1;
        rule->fraction = SHARE_WHOLE;
        if (read_item(reader, node, list->count, key, rule) != 0)
            return -1;
        for (size_t i = 0; i < rule->match.executables.count; i++)
            glob_bytes += strlen(rule->match.executables.items[i]) + 2;
        /* They may all have to travel in the plan. */
        if (glob_bytes + sizeof "-*\n" > sizeof reader->policy->base.executables)
            return fail(reader, item, "the 'executable' patterns pass 1,000 characters in all");
    }
    return 0;
}

KEY_READER(read_tier_sample)
{
    struct tier *tier = target;
    const char *text = document_text(&reader->document, node);
    uint64_t ranks = 0;
    if (text == NULL)
        return -1;
    if (strcasecmp(text, "all") == 0 || strcasecmp(text, "full") == 0)
        text = "100%";
    if ((strchr(text, '%') != NULL ? quantity_percent(text, &tier->share, NULL)
                                   : quantity_integer(text, 0, RANK_MAX, &ranks, NULL)) != 0)
        return fail(reader, node, "is a number of ranks, a share such as 25%, or 'all'");
    tier->ranks = (uint32_t)ranks;
    return 0;
}

static const struct key tier_keys[] = {
    {"up_to", key_count, offsetof(struct tier, up_to), .min = 1, .max = RANK_MAX},
    {"sample", read_tier_sample, .required = true},
    {0},
};

KEY_READER(read_tiers)
{
    struct tier_list *list = target;
    if (document_list_length(node) > PLAN_MAX_TIERS)
        return document_fail(&reader->document, node, "more than %d tiers", PLAN_MAX_TIERS);
    for (; list->count < document_list_length(node); list->count++) {
        struct tier *tier = &list->tiers[list->count];
        tier->up_to = RANK_MAX;
        if (read_item(reader, node, list->count, key, tier) != 0)
            return -1;
        if (list->count > 0 && tier->up_to <= tier[-1].up_to)
            return fail(reader, document_list_item(&reader->document, node, list->count),
                        "'up_to' must rise from tier to tier, and only the last may lack it");
    }
    return 0;
}

KEY_READER(read_factor)
{
    uint64_t milli;
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if (quantity_decimal(text, 3, PLAN_MAX_FACTOR_MILLI, &milli, reader->document.error) != 0)
        return reader_locate(reader, node);
    *(uint32_t *)target = (uint32_t)milli;
    return 0;
}

KEY_READER(read_adaptive)
{
    const struct adaptive_curve *curve = target;
    if (key_mapping(reader, node, key, target) != 0)
        return -1;
    return curve->min <= curve->max ? 0 : fail(reader, node, "'min' is above 'max'");
}

static const struct key adaptive_keys[] = {
    {"factor", read_factor, .offset = offsetof(struct adaptive_curve, factor_milli)},
    {"min", key_count, offsetof(struct adaptive_curve, min), .max = RANK_MAX},
    {"max", key_count, offsetof(struct adaptive_curve, max), .min = 1, .max = RANK_MAX},
    {"tiers", read_tiers, offsetof(struct adaptive_curve, tiers), .keys = tier_keys},
    {0},
};

KEY_READER(read_always)
{
    struct plan *plan = target;
    struct text_list items = {0};
    if (!is_empty_list(node) && reader_split(reader, node, ",+", &items) != 0)
        return -1;
    for (size_t i = 0; i < items.count; i++) {
        if (strcasecmp(items.items[i], "last") == 0)
            plan->always_last = true;
        else if (rank_list_add(&plan->always, items.items[i], reader->document.error) != 0)
            return reader_locate(reader, node);
    }
    uint64_t count = 0;
    for (uint32_t i = 0; i < plan->always.count; i++)
        count += plan->always.ranges[i].last - plan->always.ranges[i].first + 1;
    if (count > POLICY_MAX_ALWAYS_SAMPLED)
        return document_fail(&reader->document, node, "more than %d ranks",
                             POLICY_MAX_ALWAYS_SAMPLED);
    return 0;
}

KEY_READER(read_cores)
{
    struct rank_list cores = {0};
    char *text = reader_join(reader, node), *list = target;
    if (text == NULL)
        return -1;
    for (char *item; (item = strsep(&text, ",")) != NULL;) {
        if (rank_list_add(&cores, words_trim(item), NULL) != 0)
            return fail(reader, node, "is a list of CPU numbers, such as 0-1,64");
    }
    if (rank_list_format(&cores, list, sizeof reader->policy->base.collector_cores) < 0)
        return fail(reader, node, "the list is too long");
    while ((list = strchr(list, '+')) != NULL)
        *list = ',';
    return 0;
}

KEY_READER(read_log_level)
{
    enum log_level level;
    const char *text = document_text(&reader->document, node);
    if (text == NULL)
        return -1;
    if (log_level_parse(text, &level) != 0)
        return fail(reader, node, "is debug, info, warning or error");
    *(uint32_t *)target = level;
    return 0;
}

KEY_READER(read_log_path)
{
    if (key_path(reader, node, key, target) != 0)
        return -1;
    for (const char *code = *(const char **)target; (code = strchr(code, '%')) != NULL; code += 2) {
        if (code[1] == '\0' || strchr("uj%", code[1]) == NULL)
            return fail(reader, node, "only %u (user), %j (job id) and %% can be filled in");
    }
    return 0;
}

KEY_READER(read_command)
{
    struct text_list *command = target;
    bool one_line = node->type == YAML_SCALAR_NODE;
    if (one_line && strpbrk((const char *)node->data.scalar.value, "\"'\\|;<>$&") != NULL)
        return fail(reader, node, "no shell reads this: write a list, as in [/usr/bin/msmtp, -v]");
    if (reader_split(reader, node, one_line ? " " : "", command) != 0)
        return -1;
    return command->items[0][0] == '/' ? 0 : fail(reader, node, "give the program's absolute path");
}

KEY_READER(read_address)
{
    char address[MAIL_ADDRESS_SIZE];
    if (key_text(reader, node, key, target) != 0)
        return -1;
    policy_expand(*(const char **)target, &(struct job_facts){.user = "user"}, address,
                  sizeof address);
    if (!mail_address_is_valid(address))
        return fail(reader, node, "is one plain address, such as \"%u@example.org\"");
    return 0;
}

KEY_READER(read_domains)
{
    struct text_list *domains = target;
    if (key_names(reader, node, key, domains) != 0)
        return -1;
    for (size_t i = 0; i < domains->count; i++)
        domains->items[i] += domains->items[i][0] == '@';
    return 0;
}

KEY_READER(read_when)
{
    if (!is_word_of(off_words, node))
        return key_choice(reader, node, key, target);
    *(enum mail_when *)target = MAIL_NEVER;
    return 0;
}

KEY_READER(read_age)
{
    static const char *const forever[] = {"forever", "unlimited", NULL};
    if (is_word_of(forever, node) || is_word_of(off_words, node))
        return 0;
    if (key_duration(reader, node, key, target) != 0)
        return -1;
    const char *text = (const char *)node->data.scalar.value;
    /* A wrong guess here would delete results. */
    if (strcasecmp(text + strspn(text, "0123456789._ "), "m") == 0)
        return fail(reader, node, "'m' may be minutes or months: write 30min or 180d");
    return *(uint64_t *)target > 0 ? 0 : fail(reader, node, "write 'forever', or 1s for at once");
}

/* A scalar in place of the mapping is the value of its first key. */
KEY_READER(read_mapping_or_first)
{
    if (node->type != YAML_SCALAR_NODE)
        return key_mapping(reader, node, key, target);
    return key->keys->read(reader, node, key->keys, (char *)target + key->keys->offset);
}

#define AT(member) .offset = offsetof(struct policy, member)

static const char *const places[] = {"node", "sweep", NULL};
static const char *const mail_times[] = {"always", "findings", "requested", "never", NULL};

static const struct key limit_keys[] = {
    {"max_sampled_ranks", key_count, AT(base.max_sampled_ranks), .min = 1, .max = RANK_MAX},
    {"max_trace_per_rank", key_bytes, AT(base.max_trace_per_rank), NODE_LIMIT},
    {"max_scratch_per_node", key_bytes, AT(base.max_scratch_per_node), NODE_LIMIT},
    {"max_hz", key_count, AT(max_hz), .max = PLAN_MAX_HZ},
    {"max_backtrace_depth", key_count, AT(max_backtrace_depth), .max = PLAN_MAX_BACKTRACE_DEPTH},
    {0},
};

static const struct key collector_keys[] = {
    {"look_rate", key_count, AT(base.looks_hz), .min = 1, .max = 1000},
    {"cores", read_cores, AT(base.collector_cores)},
    {0},
};

static const struct key log_keys[] = {
    {"path", read_log_path, AT(log_path), .max = 200},
    {"level", read_log_level, AT(base.log_level)},
    {0},
};

static const struct key mail_keys[] = {
    {"when", read_when, AT(mail.when), .choices = mail_times},
    {"send", key_choice, AT(mail.send), .choices = places},
    {"command", read_command, AT(mail.command)},
    {"from", read_address, AT(mail.from), .max = MAIL_ADDRESS_SIZE},
    {"to", read_address, AT(mail.to), .max = MAIL_ADDRESS_SIZE},
    {"domains", read_domains, AT(mail.domains), .never_empty = true},
    {"min_runtime", key_duration, AT(mail.min_runtime_ns)},
    {"max_attachment", key_bytes, AT(mail.max_attachment)},
    {0},
};

static const struct key retention_keys[] = {
    {"reports", read_age, AT(retention.reports_ns)},
    {"raw", read_age, AT(retention.raw_ns)},
    {"max_store_size", key_bytes, AT(retention.max_store_bytes), STORE_LIMIT},
    {0},
};

static const struct key top_keys[] = {
    {"version", read_version, .max = INT32_MAX, .required = true},
    {"store", key_path, AT(store), .max = MAX_PATH_LENGTH},
    {"scratch", key_path, AT(scratch), .max = MAX_PATH_LENGTH},
    {"admin_group", key_text, AT(admin_group), .max = 255},
    {"profiles", read_profiles, AT(profiles)},
    {"default", read_default, .offset = 0},
    {"rules", read_rules, AT(rules), .keys = rule_keys},
    {"adaptive", read_adaptive, AT(base.adaptive), .keys = adaptive_keys},
    {"always_sample", read_always, AT(base)},
    {"limits", key_mapping, .keys = limit_keys},
    {"collector", key_mapping, .keys = collector_keys},
    {"uncore", key_bool, AT(base.uncore)},
    {"log", read_mapping_or_first, .keys = log_keys},
    {"aggregate", key_choice, AT(aggregate), .choices = places},
    {"mail", read_mapping_or_first, .keys = mail_keys},
    {"retention", read_mapping_or_first, .keys = retention_keys},
    {0},
};

const struct key policy_schema = {"", key_mapping, .keys = top_keys};
