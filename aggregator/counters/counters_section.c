/* The report's `counters`. Nodes are of one type if their collectors planned the same. */
#include <math.h>

#include "aggregator/counters/tally.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"
#include "aggregator/section.h"
#include "common/plan.h"

#define SUMMARY_TYPES 2

struct run_counters {
    GPtrArray *sets, *tallies; /* side by side */
    const char *failure;       /* of a node's event files */
};

/* One rank's values of its set's metrics. */
struct rank_metrics {
    const struct event_set *set;
    float values[];
};

struct counters {
    GHashTable *sets;  /* struct event_set, by the reader's string of its description */
    GHashTable *runs;  /* struct run_counters, by run */
    GHashTable *ranks; /* struct rank_metrics, by rank */
};

static void run_counters_destroy(void *data)
{
    struct run_counters *run = data;
    g_ptr_array_unref(run->sets);
    g_ptr_array_unref(run->tallies);
    g_free(run);
}

static void *create(struct job *job)
{
    (void)job;
    struct counters *counters = g_new(struct counters, 1);
    counters->sets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)event_set_destroy);
    counters->runs = g_hash_table_new_full(NULL, NULL, NULL, run_counters_destroy);
    counters->ranks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return counters;
}

static void destroy(void *state)
{
    struct counters *counters = state;
    g_hash_table_unref(counters->ranks);
    g_hash_table_unref(counters->runs);
    g_hash_table_unref(counters->sets);
    g_free(counters);
}

static struct run_counters *counters_of_run(struct counters *counters, struct run *run)
{
    struct run_counters *own = g_hash_table_lookup(counters->runs, run);
    if (own == NULL) {
        own = g_new0(struct run_counters, 1);
        own->sets = g_ptr_array_new();
        own->tallies = g_ptr_array_new_with_free_func((GDestroyNotify)tally_destroy);
        g_hash_table_insert(counters->runs, run, own);
    }
    return own;
}

static struct tally *tally_of_set(struct run_counters *own, struct event_set *set)
{
    guint index = own->sets->len;
    if (!g_ptr_array_find(own->sets, set, &index)) {
        g_ptr_array_add(own->sets, set);
        g_ptr_array_add(own->tallies, tally_create(set));
    }
    return own->tallies->pdata[index];
}

static void keep_rank(struct counters *counters, struct rank *rank, const struct event_set *set,
                      const struct counter_counts *counts)
{
    struct rank_metrics *kept = g_malloc(sizeof *kept + set->metric_count * sizeof *kept->values);
    kept->set = set;
    for (unsigned i = 0; i < set->metric_count; i++)
        kept->values[i] = (float)tally_metric_of_rank(&set->metrics[i], counts);
    g_hash_table_insert(counters->ranks, rank, kept);
}

static int read_record(void *state, struct node *node, struct rank *rank,
                       struct bundle_reader *reader, int id, struct error *error)
{
    struct counters *counters = state;
    struct counters_record record;
    if (id != (int)counters_record_type.id || rank == NULL)
        return 0;
    if (bundle_decode(reader, &counters_record_type, &record, error) < 0)
        return -1;
    struct run_counters *own = counters_of_run(counters, rank->run);
    if (*record.set == '\0') {
        own->failure = *record.problem != '\0' ? record.problem : own->failure;
        return 0;
    }
    struct event_set *set = g_hash_table_lookup(counters->sets, record.set);
    if (set == NULL) {
        set = event_set_from_description(record.set, error);
        if (set == NULL)
            return error_set(error, "bad counter set: %s", error->text);
        g_hash_table_insert(counters->sets, (char *)record.set, set);
    }
    tally_add(tally_of_set(own, set), node->host, &record);
    keep_rank(counters, rank, set, &record.counts);
    return 0;
}

static const char *why_none(const struct run *run, const json_t *json)
{
    struct plan plan;
    if (plan_parse(run->plan, &plan, NULL) == 0 && g_str_equal(plan.counters, "off"))
        return "they were switched off (counters=off)";
    if (json_array_size(json_object_get(json, "sampled_ranks")) == 0)
        return "no rank was sampled";
    return "no collector saw a sampled rank alive";
}

static void describe(void *state, struct run *run, json_t *json, json_t *job_json)
{
    (void)job_json;
    const struct run_counters *own = counters_of_run(state, run);
    json_t *types = json_array();
    for (guint i = 0; i < own->tallies->len; i++) {
        json_t *type = tally_describe(own->tallies->pdata[i]);
        json_array_append_new(types, type);
        g_autofree char *what =
            g_strconcat("Hardware counters on ", json_get_text(type, "processor"), NULL);
        if (json_get_text(type, "not_measured") != NULL)
            run_not_measured(json, own->tallies->len > 1 ? what : "Hardware counters", "%s",
                             json_get_text(type, "not_measured"));
    }
    const char *problem = own->failure;
    if (problem == NULL && own->tallies->len == 0)
        problem = why_none(run, json);
    if (problem != NULL)
        run_not_measured(json, own->tallies->len > 0 ? "Counters on some nodes" : "Counters", "%s",
                         problem);
    json_object_set_new(json, "counters",
                        json_pack("{so so}", "not_measured",
                                  json_text(own->tallies->len == 0 ? problem : NULL), "node_types",
                                  types));
}

static void describe_rank(void *state, const struct rank *rank, json_t *detail)
{
    const struct counters *counters = state;
    const struct rank_metrics *kept = g_hash_table_lookup(counters->ranks, rank);
    if (kept == NULL)
        return;
    json_t *values = json_object();
    for (unsigned i = 0; i < kept->set->metric_count; i++) {
        if (!isnan(kept->values[i]))
            json_object_set_new(values, kept->set->metrics[i].key, json_figure(kept->values[i]));
    }
    json_object_set_new(detail, "counters", values);
}

static struct figure_text format_metric(const json_t *metric, double value)
{
    const char *unit = json_get_text(metric, "unit");
    if (unit == NULL || *unit == '\0' || isnan(value))
        return format_amount(value);
    if (g_str_equal(unit, "share"))
        return format_share(value);
    if (g_str_equal(unit, "s"))
        return format_seconds(value);
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t prefix = 0;
    for (; *unit != '/' && value >= 1000 && prefix + 1 < G_N_ELEMENTS(prefixes); prefix++)
        value /= 1000;
    struct figure_text text;
    g_snprintf(text.text, sizeof text.text, "%s%s%s%s", format_amount(value).text,
               *unit == '/' ? "" : " ", prefixes[prefix], unit);
    return text;
}

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static char *remarks_on(const json_t *metric, const json_t *type)
{
    const char *problem = json_get_text(metric, "not_measured");
    if (problem != NULL)
        return g_strconcat("not measured, because ", problem, NULL);
    const char *words[4] = {0}, **next = words;
    if (is_set(metric, "estimate"))
        *next++ = "an estimate";
    if (is_set(metric, "scaled"))
        *next++ = "scaled from part of the time";
    if (is_set(type, "shared") && is_set(metric, "scaled"))
        *next = "shared";
    return g_strjoinv(", ", (char **)words);
}

static void print_table(const json_t *type, const json_t *own, GString *out)
{
    struct text_table *table = text_table_create(own != NULL ? "Metric|>This rank|>Least|>Most|"
                                                             : "Metric|>Average|>Least|>Most|");
    size_t i;
    json_t *metric;
    json_array_foreach(json_object_get(type, "metrics"), i, metric)
    {
        double value = json_get_number(metric, "value");
        if (isnan(value) && json_get_text(type, "not_measured") != NULL)
            continue;
        if (own != NULL)
            value = json_get_number(own, json_get_text(metric, "name"));
        g_autofree char *remarks = remarks_on(metric, type);
        text_table_add(table, json_get_text(metric, "label"), format_metric(metric, value).text,
                       format_metric(metric, json_get_number(metric, "min")).text,
                       format_metric(metric, json_get_number(metric, "max")).text, remarks);
    }
    text_table_finish(table, out);
}

static void print_summary(const json_t *type, GString *out)
{
    static const char *const shown[] = {
        "ipc", "flop_rate", "vector_share", "memory_bandwidth", "node_memory_bandwidth", NULL};
    static const char *const words[] = {"instructions a cycle", "a rank", "vector",
                                        "from memory a rank", "memory traffic a node"};
    g_autoptr(GString) line = g_string_new(NULL);
    size_t i;
    json_t *metric;
    json_array_foreach(json_object_get(type, "metrics"), i, metric)
    {
        double value = json_get_number(metric, "value");
        for (size_t k = 0; shown[k] != NULL && !isnan(value); k++) {
            if (g_strcmp0(json_get_text(metric, "name"), shown[k]) == 0)
                g_string_append_printf(line, "%s%s%s %s", line->len > 0 ? ", " : "",
                                       is_set(metric, "estimate") || is_set(metric, "scaled") ? "~"
                                                                                              : "",
                                       format_metric(metric, value).text, words[k]);
        }
    }
    if (line->len > 0)
        text_paragraph(out, "  ", "%s", line->str);
}

static void print(const struct text_view *view, GString *out)
{
    const json_t *own = json_object_get(view->rank_detail, "counters");
    const json_t *types = json_object_get(json_object_get(view->run, "counters"), "node_types");
    bool whole = view->all || own != NULL;
    size_t i;
    json_t *type;
    json_array_foreach(types, i, type)
    {
        if (!whole && (json_get_text(type, "backend") == NULL || i >= SUMMARY_TYPES))
            continue;
        g_string_append_c(out, '\n');
        text_line(out, "Counters on %s (ranks: %.0f, nodes: %.0f)%s",
                  json_get_text(type, "processor"), json_get_number(type, "ranks"),
                  json_get_number(type, "nodes"),
                  is_set(type, "shared") ? ", shared with the job's own use of the PMU" : "");
        if (whole)
            print_table(type, json_array_size(types) == 1 ? own : NULL, out);
        else
            print_summary(type, out);
    }
}

const struct section counters_section = {
    .name = "counters",
    .order = SECTION_ORDER_COUNTERS,
    .create = create,
    .destroy = destroy,
    .read = read_record,
    .describe = describe,
    .describe_rank = describe_rank,
    .print = print,
};
