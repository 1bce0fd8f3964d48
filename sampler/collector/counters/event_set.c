#include "sampler/collector/counters/event_set.h"

#include <linux/perf_event.h>
#include <string.h>

#include "sampler/collector/counters/event_files.h"

#define METRIC_PREFIX "metric "
#define DEFAULT_SET "default"

static const char *const kind_groups[EVENT_KINDS] = {"events", "software", "uncore"};

const char *event_set_keep(struct event_set *set, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert(set->strings, valid);
}

/* An empty value counts as none, so that a file can take back what it extends. */
static const char *value_of(struct event_set *set, const char *group, const char *key,
                            const char *fallback)
{
    g_autofree char *value = g_key_file_get_string(set->source, group, key, NULL);
    return value != NULL && *value != '\0' ? event_set_keep(set, value) : fallback;
}

static bool parse_codes(const char *text, struct counter_event *event)
{
    g_auto(GStrv) codes = g_strsplit(text, "+", 0);
    if (g_strv_length(codes) > (event->kind == EVENT_UNCORE ? EVENT_CODE_LIMIT : 1))
        return false;
    for (char **code = codes; *code != NULL; code++) {
        if (!g_str_has_prefix(*code, "0x") ||
            !g_ascii_string_to_unsigned(*code + 2, 16, 0, UINT64_MAX,
                                        &event->codes[event->code_count++], NULL))
            return false;
    }
    return event->code_count > 0;
}

/* hwloc could do this, but the collector would have to load it. */
static bool parse_owner(const char *name, struct counter_event *event)
{
    static const struct {
        const char *name;
        hwloc_obj_type_t type;
    } owners[] = {
        {"Machine", HWLOC_OBJ_MACHINE}, {"Package", HWLOC_OBJ_PACKAGE},
        {"Die", HWLOC_OBJ_DIE},         {"NUMANode", HWLOC_OBJ_NUMANODE},
        {"L3Cache", HWLOC_OBJ_L3CACHE}, {"L2Cache", HWLOC_OBJ_L2CACHE},
        {"Core", HWLOC_OBJ_CORE},       {"PU", HWLOC_OBJ_PU},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
        if (strlen(name) >= 2 && g_ascii_strncasecmp(owners[i].name, name, strlen(name)) == 0) {
            event->owner = owners[i].type;
            return true;
        }
    }
    return false;
}

static bool parse_option(struct event_set *set, const char *word, struct counter_event *event)
{
    const char *value = strchr(word, '=') != NULL ? strchr(word, '=') + 1 : "";
    guint64 number;
    if (g_str_equal(word, "raw"))
        event->raw = true;
    else if (g_str_equal(word, "kernel"))
        event->kernel = true;
    else if (g_str_equal(word, "type=hardware"))
        event->type = PERF_TYPE_HARDWARE;
    else if (g_str_equal(word, "type=software"))
        event->type = PERF_TYPE_SOFTWARE;
    else if (g_str_has_prefix(word, "pmu="))
        event->pmu = event_set_keep(set, value);
    else if (g_str_has_prefix(word, "owner="))
        return parse_owner(value, event);
    else if (g_str_has_prefix(word, "counters=") &&
             g_ascii_string_to_unsigned(value, 10, 0, 4, &number, NULL))
        event->counters = number;
    else
        return false;
    return true;
}

static int parse_event(struct event_set *set, const char *line, struct counter_event *event,
                       struct error *error)
{
    int count;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, &count, &words, NULL) || count < 2 ||
        !parse_codes(words[1], event))
        return error_set(error, "event %s must start with a name and a code such as 0xc0",
                         event->key);
    event->name = event_set_keep(set, words[0]);
    for (int i = 2; i < count; i++) {
        if (!parse_option(set, words[i], event))
            return error_set(error, "event %s has the unknown option '%s'", event->key, words[i]);
    }
    if (event->kind == EVENT_UNCORE && event->pmu == NULL)
        return error_set(error, "uncore event %s needs pmu=PATTERN", event->key);
    return 0;
}

/* Events join the set as formulas first use them. */
static int resolve_event(void *context, const char *key, struct error *error)
{
    struct event_set *set = context;
    if (g_str_equal(key, "seconds"))
        return VARIABLE_SECONDS;
    for (unsigned i = 0; i < set->event_count; i++) {
        if (g_str_equal(set->events[i].key, key))
            return (int)i;
    }
    if (set->event_count == EVENT_LIMIT)
        return error_set(error, "a set may have %d events at most", EVENT_LIMIT);
    for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
        const char *line = value_of(set, kind_groups[kind], key, NULL);
        if (line == NULL)
            continue;
        struct counter_event *event = &set->events[set->event_count];
        *event = (struct counter_event){
            .key = event_set_keep(set, key),
            .kind = kind,
            .type = kind == EVENT_SOFTWARE ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
            .counters = 1,
            .owner = HWLOC_OBJ_PACKAGE,
            .group = -1,
            .problem = value_of(set, "problems", key, NULL),
        };
        return parse_event(set, line, event, error) < 0 ? -1 : (int)set->event_count++;
    }
    return error_set(error, "there is no event '%s'", key);
}

static int check_keys(GKeyFile *source, const char *group, const char *const *known,
                      struct error *error)
{
    g_auto(GStrv) keys = g_key_file_get_keys(source, group, NULL, NULL);
    for (char **key = keys; key != NULL && *key != NULL; key++) {
        if (!g_strv_contains(known, *key))
            return error_set(error, "[%s] has the unknown key '%s'", group, *key);
    }
    return 0;
}

static int add_metric(struct event_set *set, const char *group, struct error *error)
{
    static const char *const known[] = {"label",    "unit",        "formula",
                                        "estimate", "unavailable", NULL};
    if (check_keys(set->source, group, known, error) < 0)
        return -1;
    if (set->metric_count == METRIC_LIMIT)
        return error_set(error, "a set may have %d metrics at most", METRIC_LIMIT);
    struct counter_metric *metric = &set->metrics[set->metric_count++];
    metric->key = event_set_keep(set, group + strlen(METRIC_PREFIX));
    metric->label = value_of(set, group, "label", metric->key);
    metric->unit = value_of(set, group, "unit", "");
    metric->estimate = g_key_file_get_boolean(set->source, group, "estimate", NULL);
    metric->text = value_of(set, group, "formula", NULL);
    if (metric->text == NULL)
        metric->unavailable =
            value_of(set, group, "unavailable", "no event for it is known on this processor");
    else if (formula_compile(metric->text, resolve_event, set, &metric->formula, error) < 0)
        return error_set(error, "[%s]: %s", group, error->text);
    return 0;
}

/* The metrics of [sets] NAME and [sets] always; NULL for all, or if `*failed`. */
static GStrv wanted_metrics(struct event_set *set, bool *failed, struct error *error)
{
    const char *own = value_of(set, "sets", set->name, NULL);
    if (own == NULL && !g_str_equal(set->name, DEFAULT_SET)) {
        g_auto(GStrv) names = g_key_file_get_keys(set->source, "sets", NULL, NULL);
        g_autofree char *list = names != NULL ? g_strjoinv(", ", names) : g_strdup("");
        *failed = true;
        error_set(error, "there is no counter set '%s'. The sets are %s, %s", set->name,
                  DEFAULT_SET, list);
    }
    if (own == NULL)
        return NULL;
    g_autofree char *both = g_strjoin(";", own, value_of(set, "sets", "always", ""), NULL);
    GStrv keys = g_strsplit_set(both, "; ,", 0);
    for (char **key = keys; *key != NULL; key++) {
        g_autofree char *group = g_strconcat(METRIC_PREFIX, *key, NULL);
        if (**key != '\0' && !g_key_file_has_group(set->source, group)) {
            *failed = true;
            error_set(error, "set %s names the unknown metric '%s'", set->name, *key);
        }
    }
    return keys;
}

static int add_metrics(struct event_set *set, const char *const *wanted, struct error *error)
{
    static const char *const known[] = {"processor", "sets",     "events", "software",
                                        "uncore",    "problems", "stored", NULL};
    g_auto(GStrv) groups = g_key_file_get_groups(set->source, NULL);
    for (char **group = groups; *group != NULL; group++) {
        if (g_strv_contains(known, *group))
            continue;
        if (!g_str_has_prefix(*group, METRIC_PREFIX))
            return error_set(error, "[%s] is not a known section", *group);
        if ((wanted == NULL || g_strv_contains(wanted, *group + strlen(METRIC_PREFIX))) &&
            add_metric(set, *group, error) < 0)
            return -1;
    }
    return 0;
}

static int read_processor(struct event_set *set, struct error *error)
{
    static const char *const known[] = {"name",     "extends", "match", "pmu",
                                        "counters", "backend", NULL};
    set->processor = value_of(set, "processor", "name", set->file);
    set->pmu = value_of(set, "processor", "pmu", "");
    int counters = g_key_file_get_integer(set->source, "processor", "counters", NULL);
    set->counters = MAX(counters, 1);
    const char *backend = value_of(set, "processor", "backend", "papi");
    set->papi_allowed = g_str_equal(backend, "papi");
    if (!set->papi_allowed && !g_str_equal(backend, "perf_event"))
        return error_set(error, "the backend must be papi or perf_event, not '%s'", backend);
    return check_keys(set->source, "processor", known, error);
}

static struct event_set *create(GKeyFile *source)
{
    struct event_set *set = g_new0(struct event_set, 1);
    set->source = source;
    set->strings = g_string_chunk_new(4096);
    return set;
}

void event_set_destroy(struct event_set *set)
{
    if (set == NULL)
        return;
    g_string_chunk_free(set->strings);
    g_key_file_unref(set->source);
    g_free(set);
}

struct event_set *event_set_load(const struct processor *processor, const char *name,
                                 struct error *error)
{
    bool names_file = *name != '\0' && event_files_exist(name);
    g_autofree char *file = names_file ? g_strdup(name) : event_files_match(processor, error);
    GKeyFile *source = file != NULL ? event_files_load(file, error) : NULL;
    if (source == NULL)
        return NULL;
    struct event_set *set = create(source);
    set->brand = event_set_keep(set, processor->brand);
    set->file = event_set_keep(set, file);
    set->name = event_set_keep(set, names_file || *name == '\0' ? DEFAULT_SET : name);

    bool failed = false;
    g_auto(GStrv) wanted = wanted_metrics(set, &failed, error);
    if (failed || read_processor(set, error) < 0 ||
        add_metrics(set, (const char *const *)wanted, error) < 0) {
        error_set(error, "%s.events: %s", file, error->text);
        g_clear_pointer(&set, event_set_destroy);
    }
    return set;
}

uint64_t event_set_select(const struct event_set *set, enum event_kind kind)
{
    uint64_t events = 0;
    for (unsigned i = 0; i < set->event_count; i++) {
        if (set->events[i].kind == kind && set->events[i].problem == NULL)
            events |= 1ULL << i;
    }
    return events;
}

void event_set_refuse(struct event_set *set, uint64_t events, const char *problem)
{
    for (unsigned i = 0; i < set->event_count; i++) {
        if (has_event(events, i))
            set->events[i].problem = event_set_keep(set, problem);
    }
}

const char *event_set_metric_problem(const struct event_set *set,
                                     const struct counter_metric *metric)
{
    for (unsigned i = 0; i < set->event_count; i++) {
        if (has_event(metric->formula.uses, i) && set->events[i].problem != NULL)
            return set->events[i].problem;
    }
    return metric->unavailable;
}

bool event_set_metric_is_uncore(const struct event_set *set, const struct counter_metric *metric)
{
    for (unsigned i = 0; i < set->event_count; i++) {
        if (has_event(metric->formula.uses, i) && set->events[i].kind == EVENT_UNCORE)
            return true;
    }
    return g_str_has_prefix(metric->key, "node_");
}

static void store(GKeyFile *file, const char *group, const char *key, const char *text)
{
    if (text != NULL && *text != '\0')
        g_key_file_set_string(file, group, key, text);
}

char *event_set_describe(const struct event_set *set)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    store(file, "processor", "name", set->processor);
    store(file, "stored", "brand", set->brand);
    store(file, "stored", "file", set->file);
    store(file, "stored", "set", set->name);
    store(file, "stored", "problem", set->problem);
    const char *order[EVENT_LIMIT];
    for (unsigned i = 0; i < set->event_count; i++) {
        const struct counter_event *event = &set->events[i];
        const char *group = kind_groups[event->kind];
        g_autofree char *line = g_key_file_get_string(set->source, group, event->key, NULL);
        store(file, group, event->key, line);
        store(file, "problems", event->key, event->problem);
        order[i] = event->key;
    }
    g_key_file_set_string_list(file, "stored", "order", order, set->event_count);
    for (unsigned i = 0; i < set->metric_count; i++) {
        const struct counter_metric *metric = &set->metrics[i];
        g_autofree char *group = g_strconcat(METRIC_PREFIX, metric->key, NULL);
        store(file, group, "label", metric->label);
        store(file, group, "unit", metric->unit);
        store(file, group, "formula", metric->text);
        store(file, group, "unavailable", metric->unavailable);
        store(file, group, "estimate", metric->estimate ? "true" : NULL);
    }
    return g_key_file_to_data(file, NULL, NULL);
}

static int read_description(struct event_set *set, const char *description, struct error *error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_key_file_load_from_data(set->source, description, -1, G_KEY_FILE_NONE, &cause))
        return error_set(error, "%s", cause->message);
    set->brand = value_of(set, "stored", "brand", "");
    set->file = value_of(set, "stored", "file", "");
    set->name = value_of(set, "stored", "set", "");
    set->problem = value_of(set, "stored", "problem", NULL);
    g_auto(GStrv) order = g_key_file_get_string_list(set->source, "stored", "order", NULL, NULL);
    for (char **key = order; key != NULL && *key != NULL; key++) {
        if (resolve_event(set, *key, error) < 0)
            return -1;
    }
    return read_processor(set, error) < 0 ? -1 : add_metrics(set, NULL, error);
}

struct event_set *event_set_from_description(const char *description, struct error *error)
{
    struct event_set *set = create(g_key_file_new());
    if (read_description(set, description, error) < 0)
        g_clear_pointer(&set, event_set_destroy);
    return set;
}
