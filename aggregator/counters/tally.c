#include "aggregator/counters/tally.h"

#include <math.h>

#include "aggregator/json.h"

#define HOSTS_LISTED 16
#define FULL_COVERAGE 0.9999

/* A metric is taken over the ranks that counted all of its events, and from the sums of their
 * counts: a mean of ratios would give an idle rank the weight of a busy one. */
struct metric_tally {
    unsigned ranks;
    double sums[FORMULA_VARIABLE_LIMIT];
    double min, max;
    bool scaled;
};

struct event_tally {
    unsigned ranks;
    double count, coverage;
};

struct tally {
    const struct event_set *set;
    unsigned nodes, ranks;
    const char *hosts[HOSTS_LISTED], *last_host;
    unsigned backends; /* bits 1 << enum counter_backend */
    bool shared;
    const char *problem; /* of the first rank that had one */
    double seconds;
    struct event_tally events[EVENT_LIMIT];
    struct metric_tally metrics[];
};

struct tally *tally_create(const struct event_set *set)
{
    struct tally *tally = g_malloc0(sizeof *tally + set->metric_count * sizeof *tally->metrics);
    tally->set = set;
    return tally;
}

void tally_destroy(struct tally *tally)
{
    g_free(tally);
}

/* Returns whether the metric's events were all counted, and fills in its variables. */
static bool gather(const struct counter_metric *metric, const struct counter_counts *counts,
                   double variables[FORMULA_VARIABLE_LIMIT], bool *scaled)
{
    variables[VARIABLE_SECONDS] = counts->seconds;
    for (uint64_t left = metric->formula.uses & ~(1ULL << VARIABLE_SECONDS); left != 0;
         left &= left - 1) {
        unsigned i = __builtin_ctzll(left);
        if (i >= counts->length || counts->events[i].coverage == COVERAGE_NONE)
            return false;
        variables[i] = counts->events[i].count;
        *scaled |= counts->events[i].coverage < FULL_COVERAGE;
    }
    return metric->text != NULL;
}

/* Counts from different turns can put a share a little outside its range. */
static double evaluate(const struct counter_metric *metric, const double *variables)
{
    double value = formula_evaluate(&metric->formula, variables);
    return g_str_equal(metric->unit, "share") && !isnan(value) ? CLAMP(value, 0, 1) : value;
}

double tally_metric_of_rank(const struct counter_metric *metric,
                            const struct counter_counts *counts)
{
    double variables[FORMULA_VARIABLE_LIMIT];
    bool scaled = false;
    return gather(metric, counts, variables, &scaled) ? evaluate(metric, variables) : NAN;
}

static void add_to_metric(struct metric_tally *tally, const struct counter_metric *metric,
                          const struct counter_counts *counts)
{
    double variables[FORMULA_VARIABLE_LIMIT];
    bool scaled = false;
    if (!gather(metric, counts, variables, &scaled))
        return;
    for (uint64_t left = metric->formula.uses; left != 0; left &= left - 1)
        tally->sums[__builtin_ctzll(left)] += variables[__builtin_ctzll(left)];
    double value = evaluate(metric, variables);
    tally->min = tally->ranks == 0 ? value : fmin(tally->min, value);
    tally->max = tally->ranks == 0 ? value : fmax(tally->max, value);
    tally->scaled |= scaled;
    tally->ranks++;
}

void tally_add(struct tally *tally, const char *host, const struct counters_record *record)
{
    const struct counter_counts *counts = &record->counts;
    if (host != tally->last_host && tally->nodes++ < HOSTS_LISTED)
        tally->hosts[tally->nodes - 1] = host;
    tally->last_host = host;
    tally->shared |= record->shared;
    if (tally->problem == NULL && *record->problem != '\0')
        tally->problem = record->problem;
    if (counts->length != tally->set->event_count)
        return;
    tally->ranks++;
    tally->seconds += counts->seconds;
    tally->backends |= 1U << counts->backend;
    for (unsigned i = 0; i < counts->length; i++) {
        double coverage = counts->events[i].coverage;
        if (coverage == COVERAGE_NONE)
            continue;
        tally->events[i].ranks++;
        tally->events[i].count += counts->events[i].count;
        tally->events[i].coverage += coverage == COVERAGE_UNKNOWN ? NAN : coverage;
    }
    for (unsigned i = 0; i < tally->set->metric_count; i++)
        add_to_metric(&tally->metrics[i], &tally->set->metrics[i], counts);
}

static const char *why_not_counted(const struct tally *tally)
{
    if (tally->problem != NULL)
        return tally->problem;
    return tally->ranks == 0 ? "the ranks ended before their first reading"
                             : "its events never got a turn on a counter";
}

static json_t *describe_metric(const struct tally *tally, unsigned index)
{
    const struct counter_metric *metric = &tally->set->metrics[index];
    const struct metric_tally *sums = &tally->metrics[index];
    double means[FORMULA_VARIABLE_LIMIT], value = NAN;
    for (unsigned i = 0; i < FORMULA_VARIABLE_LIMIT; i++)
        means[i] = sums->sums[i] / MAX(sums->ranks, 1);
    if (sums->ranks > 0)
        value = evaluate(metric, means);
    const char *problem = event_set_metric_problem(tally->set, metric);
    if (problem == NULL && isnan(value))
        problem = sums->ranks > 0 ? "the events that it is a ratio of never happened"
                                  : why_not_counted(tally);
    return json_pack("{ss ss ss ss ss? so so so sb sb so}", "name", metric->key, "label",
                     metric->label, "unit", metric->unit, "scope",
                     event_set_metric_is_uncore(tally->set, metric) ? "node" : "rank", "formula",
                     metric->text, "value", json_figure(value), "min",
                     json_figure(isnan(value) ? NAN : sums->min), "max",
                     json_figure(isnan(value) ? NAN : sums->max), "scaled", sums->scaled,
                     "estimate", metric->estimate, "not_measured", json_text(problem));
}

static json_t *describe_events(const struct tally *tally)
{
    json_t *events = json_array();
    for (unsigned i = 0; i < tally->set->event_count; i++) {
        const struct counter_event *event = &tally->set->events[i];
        const struct event_tally *sums = &tally->events[i];
        if (sums->ranks > 0)
            json_array_append_new(events, json_pack("{ss ss ss so so}", "key", event->key, "name",
                                                    event->name, "scope",
                                                    event->kind == EVENT_UNCORE ? "node" : "rank",
                                                    "count", json_count(sums->count), "coverage",
                                                    json_figure(sums->coverage / sums->ranks)));
    }
    return events;
}

json_t *tally_describe(const struct tally *tally)
{
    static const char *const backends[] = {NULL, "papi", "perf_event", "papi+perf_event"};
    const struct event_set *set = tally->set;
    const char *backend = backends[tally->backends >> COUNTED_BY_PAPI & 3];
    const char *problem = set->problem;
    if (problem == NULL && backend == NULL && event_set_select(set, EVENT_CORE) != 0)
        problem = why_not_counted(tally);

    json_t *hosts = json_array(), *metrics = json_array();
    for (unsigned i = 0; i < MIN(tally->nodes, HOSTS_LISTED); i++)
        json_array_append_new(hosts, json_text(tally->hosts[i]));
    for (unsigned i = 0; i < set->metric_count; i++)
        json_array_append_new(metrics, describe_metric(tally, i));
    return json_pack("{ss ss ss ss si so si so ss? so sb so so}", "processor", set->processor,
                     "brand", set->brand, "event_file", set->file, "set", set->name, "nodes",
                     (int)tally->nodes, "hosts", hosts, "ranks", (int)tally->ranks, "seconds",
                     json_figure(tally->ranks > 0 ? tally->seconds / tally->ranks : NAN), "backend",
                     backend, "not_measured", json_text(problem), "shared", tally->shared,
                     "metrics", metrics, "events", describe_events(tally));
}
