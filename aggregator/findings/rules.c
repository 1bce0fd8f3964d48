#include "aggregator/findings/rules.h"

#include <stdlib.h>

#define WAITING "late_sender late_receiver collective_wait "
#define IMBALANCE "load_imbalance slow_node serial_phase "

enum standing {
    ORDINARY,
    BY_MPI_TIME, /* it takes a rank's time in MPI for lost, as LAST_RESORT does too */
    ALONE,       /* with it, no other finding means anything */
    LAST_RESORT, /* any cause with a cost hides it */
};

/* Causes come before their symptoms. */
static const struct rule {
    const char *kind;
    finding_rule *find;
    const char *explains; /* kinds, each followed by a space */
    enum standing standing;
} rules[] = {
    {"singleton_worlds", find_singleton_worlds, "", ALONE},
    {"hang", find_hang, "", ALONE},
    {"memory_near_limit", find_memory_near_limit, "", ORDINARY},
    {"bad_binding", find_bad_binding, IMBALANCE WAITING "idle_cores communication ", ORDINARY},
    {"idle_cores", find_idle_cores, "", ORDINARY},
    {"slow_node", find_slow_node, "load_imbalance communication ", BY_MPI_TIME},
    {"serial_phase", find_serial_phase, "load_imbalance communication " WAITING, BY_MPI_TIME},
    {"load_imbalance", find_load_imbalance, "", BY_MPI_TIME},
    {"mpi_io", find_mpi_io, "communication ", BY_MPI_TIME},
    {"small_messages", find_small_messages, "late_sender late_receiver busy_polling communication ",
     BY_MPI_TIME},
    {"busy_polling", find_busy_polling, "late_sender communication ", BY_MPI_TIME},
    {"late_sender", find_late_sender, "communication ", BY_MPI_TIME},
    {"late_receiver", find_late_receiver, "communication ", BY_MPI_TIME},
    {"collective_wait", find_collective_wait, "communication ", BY_MPI_TIME},
    {"memory_bound", find_memory_bound, "", ORDINARY},
    {"communication", find_communication, "", LAST_RESORT},
};

struct found {
    const struct rule *rule;
    struct finding *finding;
};

struct facts facts_gather(const struct run *run, const json_t *json)
{
    struct facts facts = {
        .run = run, .json = json, .longest_compute_seconds = longest_compute_seconds(run->ranks)};
    double mpi_seconds = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        facts.cores += rank->cores;
        facts.rank_seconds += rank->seconds;
        mpi_seconds += isnan(rank->mpi_seconds) ? 0 : rank->mpi_seconds;
    }
    /* Even the busiest rank did not compute for that long, so balancing would not win it back. */
    double communication = run->efficiency.communication.high;
    double rest = isnan(communication) ? 0 : (1 - communication) * run->seconds * run->ranks->len;
    facts.imbalance_seconds = fmax(0, mpi_seconds - rest);
    return facts;
}

static bool is_symptom(const struct found *symptom, const struct found *causes, size_t count)
{
    g_autofree char *word = g_strconcat(symptom->rule->kind, " ", NULL);
    double share = symptom->rule->standing == LAST_RESORT ? 0 : EXPLAINED_SHARE;
    for (size_t i = 0; i < count; i++) {
        const struct finding *cause = causes[i].finding;
        if (strstr(cause->explains != NULL ? cause->explains : causes[i].rule->explains, word) !=
                NULL &&
            cause->core_seconds >= share * symptom->finding->core_seconds)
            return true;
    }
    return false;
}

/* What has no figure comes last. */
static int compare_costs(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    double cost_a = fmax(a->finding->core_seconds, -1), cost_b = fmax(b->finding->core_seconds, -1);
    return cost_a != cost_b ? COMPARE(cost_b, cost_a) : (int)(a->rule - b->rule);
}

json_t *findings_of(const struct facts *facts)
{
    struct found found[G_N_ELEMENTS(rules)];
    size_t count = 0;
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if (rule->standing != ALONE && facts->run->seconds < SHORTEST_RUN_SECONDS)
            break;
        if (facts->run->may_overlap &&
            (rule->standing == BY_MPI_TIME || rule->standing == LAST_RESORT))
            continue;
        struct found next = {rule, rule->find(facts)};
        if (next.finding == NULL || is_symptom(&next, found, count)) {
            finding_destroy(next.finding);
            continue;
        }
        found[count++] = next;
        if (rule->standing == ALONE)
            break;
    }
    qsort(found, count, sizeof *found, compare_costs);
    json_t *findings = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(findings, finding_describe(found[i].finding, found[i].rule->kind));
        finding_destroy(found[i].finding);
    }
    return findings;
}
