#include "aggregator/counters/plan_report.h"

#include <inttypes.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"
#include "sampler/collector/counters/counter_plan.h"

#define CODE_WIDTH 18

static int count_objects(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    return MAX(hwloc_get_nbobjs_by_type(topology, type), 0);
}

static json_t *describe_event(const struct counter_event *event, hwloc_topology_t topology)
{
    g_autoptr(GString) codes = g_string_new(NULL);
    for (unsigned i = 0; i < event->code_count; i++)
        g_string_append_printf(codes, "%s0x%" PRIx64, i > 0 ? "+" : "", event->codes[i]);
    json_t *json = json_pack("{ss ss ss ss?}", "key", event->key, "name", event->name, "code",
                             codes->str, "not_measured", event->problem);
    if (event->kind == EVENT_CORE)
        json_object_set_new(json, "raw", json_boolean(event->raw));
    if (event->kind == EVENT_SOFTWARE)
        json_object_set_new(json, "source", json_string(event->from_proc ? "/proc" : "perf_event"));
    if (event->kind == EVENT_UNCORE) {
        json_object_set_new(json, "pmu", json_string(event->pmu));
        json_object_set_new(json, "owner", json_string(hwloc_obj_type_string(event->owner)));
        json_object_set_new(json, "owners", json_integer(count_objects(topology, event->owner)));
    }
    return json;
}

static json_t *describe_events(const struct event_set *set, enum event_kind kind, int group,
                               hwloc_topology_t topology)
{
    json_t *events = json_array();
    for (unsigned i = 0; i < set->event_count; i++) {
        if (set->events[i].kind == kind && set->events[i].group == group)
            json_array_append_new(events, describe_event(&set->events[i], topology));
    }
    return events;
}

static json_t *describe_set(const struct event_set *set, hwloc_topology_t topology, bool tried)
{
    json_t *groups = json_array(), *metrics = json_array();
    for (unsigned group = 0; group < set->group_count; group++)
        json_array_append_new(groups, describe_events(set, EVENT_CORE, (int)group, topology));
    for (unsigned i = 0; i < set->metric_count; i++) {
        const struct counter_metric *metric = &set->metrics[i];
        json_array_append_new(metrics,
                              json_pack("{ss ss ss ss? sb ss?}", "name", metric->key, "label",
                                        metric->label, "unit", metric->unit, "formula",
                                        metric->text, "estimate", metric->estimate, "not_measured",
                                        event_set_metric_problem(set, metric)));
    }
    json_t *shape = json_pack(
        "{si si si si si}", "packages", count_objects(topology, HWLOC_OBJ_PACKAGE), "numa_nodes",
        count_objects(topology, HWLOC_OBJ_NUMANODE), "l3_caches",
        count_objects(topology, HWLOC_OBJ_L3CACHE), "cores",
        count_objects(topology, HWLOC_OBJ_CORE), "threads", count_objects(topology, HWLOC_OBJ_PU));
    return json_pack("{ss ss ss ss ss so sb ss? so so so so so}", "processor", set->processor,
                     "brand", set->brand, "event_file", set->file, "set", set->name, "pmu",
                     set->pmu, "topology", shape, "tried", tried, "not_measured", set->problem,
                     "groups", groups, "refused", describe_events(set, EVENT_CORE, -1, topology),
                     "software", describe_events(set, EVENT_SOFTWARE, -1, topology), "uncore",
                     describe_events(set, EVENT_UNCORE, -1, topology), "metrics", metrics);
}

json_t *plan_report_create(const char *topology_xml, const char *set_name, struct error *error)
{
    hwloc_topology_t topology = topology_load(topology_xml, error);
    if (topology == NULL)
        return NULL;
    bool here = topology_xml == NULL;
    struct processor processor = topology_processor(topology, here ? CPUINFO_PATH : NULL);
    struct event_set *set = event_set_load(&processor, set_name, error);
    json_t *plan = NULL;
    if (set != NULL) {
        if (here)
            counter_plan_by_trial(set, true);
        if (!here || set->problem != NULL)
            counter_plan_on_paper(set, true);
        plan = describe_set(set, topology, here);
        json_object_set_new(plan, "identified", json_boolean(processor.vendor[0] != '\0'));
    }
    event_set_destroy(set);
    hwloc_topology_destroy(topology);
    return plan;
}

static void print_events(const json_t *events, const char *heading, GString *out)
{
    if (json_array_size(events) == 0)
        return;
    g_string_append_c(out, '\n');
    text_line(out, "%s", heading);
    struct text_table *table = text_table_create("Key|Code|Event");
    size_t i;
    json_t *event;
    json_array_foreach(events, i, event)
    {
        g_autoptr(GString) name = g_string_new(json_get_text(event, "name"));
        if (json_get_text(event, "owner") != NULL)
            g_string_append_printf(name, " on %s, for each %s (%.0f)", json_get_text(event, "pmu"),
                                   json_get_text(event, "owner"), json_get_number(event, "owners"));
        if (json_get_text(event, "source") != NULL)
            g_string_append_printf(name, " from %s", json_get_text(event, "source"));
        g_autoptr(GString) code = g_string_new(json_get_text(event, "code"));
        if (code->len > CODE_WIDTH)
            g_string_append(g_string_truncate(code, strcspn(code->str, "+")), "+...");
        text_table_add(table, json_get_text(event, "key"), code->str, name->str);
    }
    text_table_finish(table, out);
}

static void print_metrics(const json_t *plan, GString *out)
{
    g_string_append(out, "\nMetrics\n");
    struct text_table *table = text_table_create("Name|Formula");
    size_t i;
    json_t *metric;
    json_array_foreach(json_object_get(plan, "metrics"), i, metric)
    {
        const char *formula = json_get_text(metric, "formula");
        const char *problem = json_get_text(metric, "not_measured");
        g_autoptr(GString) text = g_string_new(formula);
        if (formula != NULL && json_is_true(json_object_get(metric, "estimate")))
            g_string_append(text, " (an estimate)");
        if (problem != NULL && g_strcmp0(problem, json_get_text(plan, "not_measured")) != 0)
            g_string_append_printf(text, "%snot measured, because %s", formula != NULL ? ": " : "",
                                   problem);
        text_table_add(table, json_get_text(metric, "name"), text->str);
    }
    text_table_finish(table, out);
}

void plan_report_print(const json_t *plan, GString *out)
{
    const json_t *shape = json_object_get(plan, "topology");
    const json_t *groups = json_object_get(plan, "groups");
    const char *brand = json_get_text(plan, "brand");
    text_line(out, "Processor  %s%s%s", json_get_text(plan, "processor"), *brand ? ": " : "",
              brand);
    text_line(out,
              "Topology   %.0f packages, %.0f NUMA nodes, %.0f L3 caches, %.0f cores, %.0f threads",
              json_get_number(shape, "packages"), json_get_number(shape, "numa_nodes"),
              json_get_number(shape, "l3_caches"), json_get_number(shape, "cores"),
              json_get_number(shape, "threads"));
    text_line(out, "Events     %s.events, set %s, libpfm PMU %s", json_get_text(plan, "event_file"),
              json_get_text(plan, "set"), json_get_text(plan, "pmu"));
    if (json_is_false(json_object_get(plan, "identified")))
        text_line(out,
                  "The topology names no processor. On Arm, export it with hwloc 2.11.2 or later.");
    if (json_get_text(plan, "not_measured") != NULL)
        text_paragraph(out, "", "Hardware counters are not measured here, because %s.",
                       json_get_text(plan, "not_measured"));
    if (json_array_size(groups) > 1)
        text_line(out, "The %zu groups take turns, and their counts are scaled.",
                  json_array_size(groups));
    for (size_t i = 0; i < json_array_size(groups); i++) {
        g_autofree char *heading = g_strdup_printf("Group %zu, for each thread", i + 1);
        print_events(json_array_get(groups, i), heading, out);
    }
    print_events(json_object_get(plan, "refused"), "Refused by the kernel", out);
    print_events(json_object_get(plan, "software"), "Software", out);
    print_events(json_object_get(plan, "uncore"),
                 "Uncore, for the whole node, where the policy sets `uncore: true`", out);
    print_metrics(plan, out);
}
