/* The metrics of one named set on one processor, and the events that they need. */
#ifndef MPIPROF_EVENT_SET_H
#define MPIPROF_EVENT_SET_H

#include <glib.h>
#include <stdbool.h>

#include "sampler/collector/counters/formula.h"
#include "sampler/collector/counters/topology.h"

/* In a formula, variable i is event i. */
#define EVENT_LIMIT (FORMULA_VARIABLE_LIMIT - 1)
#define VARIABLE_SECONDS EVENT_LIMIT
#define EVENT_CODE_LIMIT 8
#define METRIC_LIMIT 64

enum event_kind {
    EVENT_CORE,
    EVENT_SOFTWARE,
    EVENT_UNCORE,
    EVENT_KINDS,
};

struct counter_event {
    const char *key;  /* its name in formulas */
    const char *name; /* libpfm's; for uncore events that it lacks, perf's */
    enum event_kind kind;
    uint32_t type; /* of perf_event_attr */
    unsigned code_count;
    uint64_t codes[EVENT_CODE_LIMIT]; /* only uncore events have several, which are added up */
    unsigned counters;                /* programmable ones that it takes */
    bool raw;                         /* libpfm does not give `name` this code */
    bool kernel;                      /* it only happens in kernel mode */
    const char *pmu;                  /* uncore: a pattern for the kernel's PMU names */
    hwloc_obj_type_t owner;           /* uncore */

    /* See counter_plan.h. */
    int group;           /* -1 unless it is a core event that can be counted */
    bool from_proc;      /* a software event that perf_event is not asked for */
    const char *problem; /* why it cannot be counted, or NULL */
};

struct counter_metric {
    const char *key, *label, *unit;
    const char *text;        /* the formula as written; NULL if there is none */
    const char *unavailable; /* why there is none */
    bool estimate;
    struct formula formula;
};

struct event_set {
    const char *processor; /* "AMD EPYC Zen 3" */
    const char *brand;
    const char *file, *name;
    const char *pmu;   /* libpfm's name for the core PMU */
    unsigned counters; /* programmable ones for a thread */
    bool papi_allowed;
    unsigned event_count, metric_count;
    struct counter_event events[EVENT_LIMIT];
    struct counter_metric metrics[METRIC_LIMIT];

    unsigned group_count;
    const char *problem; /* why no core event can be counted, or NULL */
    GStringChunk *strings;
    GKeyFile *source;
};

/* `name` is a set of the processor's file, "" for all of its metrics, or another event file. */
struct event_set *event_set_load(const struct processor *processor, const char *name,
                                 struct error *error);
void event_set_destroy(struct event_set *set);

/* A copy of `text` that lasts as long as the set. */
const char *event_set_keep(struct event_set *set, const char *text);

/* Events are passed around as bit masks. */
static inline bool has_event(uint64_t events, unsigned index)
{
    return (events >> index & 1) != 0;
}

/* The events of that kind that have no `problem`. */
uint64_t event_set_select(const struct event_set *set, enum event_kind kind);

/* Gives those events a `problem`. */
void event_set_refuse(struct event_set *set, uint64_t events, const char *problem);

/* The first reason why that metric has no value, or NULL. */
const char *event_set_metric_problem(const struct event_set *set,
                                     const struct counter_metric *metric);

/* Whether the metric covers the whole node, not one rank. */
bool event_set_metric_is_uncore(const struct event_set *set, const struct counter_metric *metric);

/* The set as one event file that stands alone, with each event's `problem`; g_free() it. */
char *event_set_describe(const struct event_set *set);

/* Reads that back. The events keep their order. */
struct event_set *event_set_from_description(const char *description, struct error *error);

#endif
