#include "policies/spec.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "policies/quantity.h"
#include "policies/words.h"

#define DEFAULT_BACKTRACE_DEPTH 20
#define MAX_PROFILES_USED 16 /* by one SPEC, through other profiles too; it ends any cycle */
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* `value` is what follows '=', or NULL. */
typedef int word_reader(char *value, struct spec *spec, struct error *error);

static int read_ratio(char *value, struct spec *spec, struct error *error)
{
    return quantity_percent(value, &spec->plan.ratio, error);
}

static int read_ranks(char *value, struct spec *spec, struct error *error)
{
    return rank_list_add(&spec->plan.named, value, error);
}

static int read_seed(char *value, struct spec *spec, struct error *error)
{
    bool negative = value[0] == '-';
    uint64_t seed = 0;
    spec->seed_is_job = strcasecmp(value, "job") == 0;
    if (!spec->seed_is_job && quantity_integer(value + negative, 0, UINT64_MAX, &seed, NULL) != 0)
        return error_set(error, "a seed is a 64-bit integer, or 'job'");
    spec->plan.seeded = true;
    spec->plan.seed = negative ? -seed : seed;
    return 0;
}

static int read_trace(char *value, struct spec *spec, struct error *error)
{
    struct plan *plan = &spec->plan;
    plan->trace = true;
    plan->trace_start_ns = plan->trace_length_ns = 0;
    if (value == NULL)
        return 0;
    const char *start = strsep(&value, "+");
    if (value == NULL)
        return error_set(error, "a window is START+LENGTH, such as 2h+30s");
    if (quantity_duration(start, &plan->trace_start_ns, error) != 0 ||
        quantity_duration(value, &plan->trace_length_ns, error) != 0)
        return -1;
    return plan->trace_length_ns > 0 ? 0 : error_set(error, "the window is empty");
}

static int read_backtrace(char *value, struct spec *spec, struct error *error)
{
    uint64_t depth = DEFAULT_BACKTRACE_DEPTH;
    if (value != NULL && quantity_integer(value, 0, PLAN_MAX_BACKTRACE_DEPTH, &depth, error) != 0)
        return -1;
    spec->plan.backtrace_depth = (uint32_t)depth;
    return 0;
}

static int read_echo(char *value, struct spec *spec, struct error *error)
{
    bool to_stdout = value != NULL && strcasecmp(value, "stdout") == 0;
    if (value != NULL && !to_stdout && strcasecmp(value, "stderr") != 0)
        return error_set(error, "echo goes to stderr or stdout");
    spec->plan.echo = to_stdout ? PLAN_ECHO_STDOUT : PLAN_ECHO_STDERR;
    return 0;
}

static int read_hz(char *value, struct spec *spec, struct error *error)
{
    uint64_t hz;
    if (quantity_integer(value, 0, PLAN_MAX_HZ, &hz, error) != 0)
        return -1;
    spec->plan.cpu_samples_hz = (uint32_t)hz;
    spec->plan.cpu_samples_hz_given = true;
    return 0;
}

static int read_counters(char *value, struct spec *spec, struct error *error)
{
    size_t size = sizeof spec->plan.counters;
    if (value[strspn(value, LETTERS_AND_DIGITS "_-")] != '\0' || strlen(value) >= size)
        return error_set(error, "give 'off' or the name of a set that 'mpiprof counters' lists");
    snprintf(spec->plan.counters, size, "%s", strcasecmp(value, "off") == 0 ? "off" : value);
    return 0;
}

static int read_mail(char *value, struct spec *spec, struct error *error)
{
    spec->mail = SPEC_MAIL_YES;
    if (value == NULL)
        return 0;
    if (!mail_address_is_valid(value))
        return error_set(error, "give one plain address, such as name@example.org");
    snprintf(spec->mail_address, sizeof spec->mail_address, "%s", value);
    return 0;
}

static int read_nomail(char *value, struct spec *spec, struct error *error)
{
    (void)value, (void)error;
    spec->mail = SPEC_MAIL_NO;
    spec->mail_address[0] = '\0';
    return 0;
}

static int read_dir(char *value, struct spec *spec, struct error *error)
{
    if (value[0] == '~')
        return error_set(error, "the shell did not expand '~' here: write $HOME");
    snprintf(spec->dir, sizeof spec->dir, "%s", value);
    return 0;
}

#define NO_MODE (-1)

static const struct word {
    const char *name;
    const char *value; /* as the usage shows it: "", "=P" or "[=D]" */
    int mode;
    word_reader *read;
} words[] = {
    {"full", "", PLAN_FULL, NULL},
    {"ratio", "=P", PLAN_RATIO, read_ratio},
    {"adaptive", "", PLAN_ADAPTIVE, NULL},
    {"ranks", "=0+17+100-131", PLAN_RANKS, read_ranks},
    {"off", "", PLAN_OFF, NULL},
    {"seed", "=S", NO_MODE, read_seed},
    {"trace", "[=START+LENGTH]", NO_MODE, read_trace},
    {"backtrace", "[=D]", NO_MODE, read_backtrace},
    {"echo", "[=stdout]", NO_MODE, read_echo},
    {"hz", "=F", NO_MODE, read_hz},
    {"counters", "=SET", NO_MODE, read_counters},
    {"mail", "[=ADDRESS]", NO_MODE, read_mail},
    {"nomail", "", NO_MODE, read_nomail},
    {"dir", "=PATH", NO_MODE, read_dir},
    {0},
};

struct parser {
    const struct profile_list *profiles;
    struct spec *spec;
    int profiles_used;
    struct error *error;
};

static const struct word *find_word(const char *name)
{
    for (const struct word *word = words; word->name != NULL; word++) {
        if (strcasecmp(word->name, name) == 0)
            return word;
    }
    return NULL;
}

bool spec_is_word(const char *name)
{
    return find_word(name) != NULL;
}

static const struct profile *find_profile(const struct profile_list *profiles, const char *name)
{
    for (size_t i = 0; i < profiles->count; i++) {
        if (strcasecmp(profiles->items[i].name, name) == 0)
            return &profiles->items[i];
    }
    return NULL;
}

static int refuse_unknown(const struct parser *parser, const char *name)
{
    struct guess guess = {.typed = name};
    for (const struct word *word = words; word->name != NULL; word++)
        guess_consider(&guess, word->name);
    for (size_t i = 0; i < parser->profiles->count; i++)
        guess_consider(&guess, parser->profiles->items[i].name);
    if (name[0] >= '0' && name[0] <= '9')
        return error_set(parser->error,
                         "'%.60s' is no word: write ratio=2.5 or ranks=0+17, with no comma", name);
    /* sbatch takes --mpi for a short form of --mpiprof. */
    if (strncmp(name, "pmi", 3) == 0)
        return error_set(parser->error, "'%.60s' is for srun's --mpi, which sbatch lacks", name);
    if (guess.best != NULL)
        return error_set(parser->error, "'%.60s' is not known (did you mean '%s'?)", name,
                         guess.best);
    return error_set(parser->error, "'%.60s' is not known", name);
}

/* `mode` is the mode's word so far in the same list. */
static int apply_word(const struct parser *parser, const struct word *word, char *value,
                      const struct word **mode)
{
    struct error *error = parser->error;
    if (value != NULL && word->value[0] == '\0')
        return error_set(error, "'%s' takes no value", word->name);
    if (value != NULL ? value[0] == '\0' : word->value[0] == '=')
        return error_set(error, "'%s' lacks its value: %s%s", word->name, word->name, word->value);
    if (word->mode != NO_MODE) {
        if (*mode != NULL && *mode != word)
            return error_set(error, "'%s' and '%s' contradict each other", (*mode)->name,
                             word->name);
        if (*mode == NULL)
            parser->spec->plan.named.count = 0;
        *mode = word;
        parser->spec->plan.mode = (enum plan_mode)word->mode;
        parser->spec->mode_given = true;
    }
    if (word->read != NULL && word->read(value, parser->spec, error) != 0)
        return error_set(error, "%s: %s", word->name, error->text);
    return 0;
}

static int apply_list(struct parser *parser, const char *text);

static int apply_profile(struct parser *parser, const char *name, const char *value)
{
    const struct profile *profile = find_profile(parser->profiles, name);
    if (profile == NULL)
        return refuse_unknown(parser, name);
    if (value != NULL)
        return error_set(parser->error, "the profile '%s' takes no value", profile->name);
    if (++parser->profiles_used > MAX_PROFILES_USED)
        return error_set(parser->error, "profile '%s' refers to itself, or over %d are combined",
                         profile->name, MAX_PROFILES_USED);
    return apply_list(parser, profile->spec);
}

static int apply_items(struct parser *parser, const char *text, bool only_profiles)
{
    char copy[SPEC_MAX_LENGTH];
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return error_set(parser->error, "a SPEC has at most %d characters", SPEC_MAX_LENGTH - 1);
    const struct word *mode = NULL;
    for (char *rest = copy, *value; (value = strsep(&rest, ",")) != NULL;) {
        const char *name = words_trim(strsep(&value, "="));
        const struct word *word = find_word(name);
        if ((name[0] == '\0' && value == NULL) || only_profiles != (word == NULL))
            continue;
        if (value != NULL)
            value = words_trim(value);
        if ((word != NULL ? apply_word(parser, word, value, &mode)
                          : apply_profile(parser, name, value)) != 0)
            return -1;
    }
    return 0;
}

static int apply_list(struct parser *parser, const char *text)
{
    return apply_items(parser, text, true) != 0 ? -1 : apply_items(parser, text, false);
}

void spec_init(struct spec *spec, const struct plan *base)
{
    memset(spec, 0, sizeof *spec);
    if (base != NULL)
        spec->plan = *base;
    else
        plan_init(&spec->plan);
    spec->plan.mode = PLAN_ADAPTIVE;
}

int spec_parse(const char *text, const struct profile_list *profiles, struct spec *spec,
               struct error *error)
{
    static const struct profile_list none;
    struct error cause;
    struct parser parser = {profiles != NULL ? profiles : &none, spec, 0, &cause};
    if (apply_list(&parser, text) == 0)
        return 0;
    for (const struct word *word = words; word->name != NULL; word++)
        words_append(cause.text, sizeof cause.text, "%s%s%s",
                     word == words ? ". Valid words: " : ", ", word->name, word->value);
    for (size_t i = 0; i < parser.profiles->count; i++)
        words_append(cause.text, sizeof cause.text, "%s%s",
                     i == 0 ? "; this site's profiles: " : ", ", parser.profiles->items[i].name);
    return error_set(error, "%s", cause.text);
}

void spec_describe(const struct plan *plan, char text[SPEC_MAX_LENGTH])
{
    const size_t size = SPEC_MAX_LENGTH;
    char number[QUANTITY_TEXT_SIZE], length[QUANTITY_TEXT_SIZE];
    snprintf(text, size, "%s", plan_mode_name(plan->mode));
    if (plan->mode == PLAN_OFF)
        return;
    if (plan->mode == PLAN_RATIO)
        words_append(text, size, "=%s",
                     quantity_format_decimal(plan->ratio, SHARE_DECIMALS, number));
    if (plan->mode == PLAN_RANKS) {
        words_append(text, size, "=");
        rank_list_format(&plan->named, text + strlen(text), size - strlen(text));
    }
    if (plan->seeded)
        words_append(text, size, ",seed=%" PRIu64, plan->seed);
    if (plan->trace)
        words_append(text, size, ",trace");
    if (plan->trace && plan->trace_length_ns > 0)
        words_append(text, size, "=%s+%s", quantity_format_duration(plan->trace_start_ns, number),
                     quantity_format_duration(plan->trace_length_ns, length));
    if (plan->backtrace_depth > 0)
        words_append(text, size, ",backtrace=%u", plan->backtrace_depth);
    if (plan->echo != PLAN_ECHO_OFF)
        words_append(text, size, ",echo%s", plan->echo == PLAN_ECHO_STDOUT ? "=stdout" : "");
    if (plan->cpu_samples_hz_given)
        words_append(text, size, ",hz=%u", plan->cpu_samples_hz);
    if (plan->counters[0] != '\0')
        words_append(text, size, ",counters=%s", plan->counters);
}

bool mail_address_is_valid(const char *text)
{
    /* No '%' or '!', which route mail onwards, and no '|' or '/', which name a pipe or a file. */
    size_t name = strspn(text, LETTERS_AND_DIGITS "._+-='");
    if (name == 0 || text[0] == '-' || strlen(text) >= MAIL_ADDRESS_SIZE)
        return false;
    if (text[name] != '@')
        return text[name] == '\0';
    const char *domain = text + name + 1;
    return strspn(domain, LETTERS_AND_DIGITS) > 0 &&
           domain[strspn(domain, LETTERS_AND_DIGITS ".-")] == '\0';
}
