#include "aggregator/findings/verdict.h"

#include "aggregator/findings/rules.h"
#include "aggregator/json.h"

/* As an efficiency under 60% is. */
#define POOR_SHARE 0.4

static void set_verdict(json_t *run, const char *grade, const char *text)
{
    json_object_set_new(run, "verdict", json_pack("{ssss}", "grade", grade, "text", text));
}

static bool is_graded(const json_t *run, const char *grade)
{
    return g_strcmp0(json_get_text(json_object_get(run, "verdict"), "grade"), grade) == 0;
}

static bool is_kind(const json_t *finding, const char *kind)
{
    return g_strcmp0(json_get_text(finding, "kind"), kind) == 0;
}

/* The first that wastes cores while the ranks are outside MPI, or NULL. */
static const json_t *first_waste(const json_t *findings)
{
    size_t i;
    json_t *finding;
    json_array_foreach(findings, i, finding)
    {
        if ((is_kind(finding, "idle_cores") || is_kind(finding, "bad_binding")) &&
            json_get_number(finding, "share") > 0)
            return finding;
    }
    return NULL;
}

void verdict_heed_findings(json_t *run, bool follows_singleton)
{
    const json_t *findings = json_object_get(run, "findings"), *first = json_array_get(findings, 0);
    const json_t *verdict = json_object_get(run, "verdict"), *waste = first_waste(findings);
    g_autofree char *text = NULL;
    if (follows_singleton || is_kind(first, "singleton_worlds")) {
        set_verdict(run, "poor",
                    "The tasks did not work together: each ran the whole problem alone.");
    } else if (is_kind(first, "hang")) {
        text = g_strdup_printf("%s.", json_get_text(first, "title"));
        set_verdict(run, "poor", text);
    } else if (waste != NULL && is_graded(run, "good")) {
        text = g_strdup_printf("%s But %s", json_get_text(verdict, "text"),
                               is_kind(waste, "idle_cores") ? "allocated cores stayed idle."
                                                            : "they had to share their cores.");
        set_verdict(run, json_get_number(waste, "share") > POOR_SHARE ? "poor" : "fair", text);
    } else if (json_get_number(run, "seconds") < SHORTEST_RUN_SECONDS &&
               (is_graded(run, "fair") || is_graded(run, "poor"))) {
        text = g_strdup_printf("%s The run is too short to look for a cause.",
                               json_get_text(verdict, "text"));
        set_verdict(run, json_get_text(verdict, "grade"), text);
    }
}
