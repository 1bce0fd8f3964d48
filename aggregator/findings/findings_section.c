/* The report's `findings`. */
#include "aggregator/findings/rules.h"
#include "aggregator/findings/verdict.h"
#include "aggregator/section.h"
#include "sampler/collector/counters/counter_records.h"

#define FINDINGS_IN_FULL 2

struct run_notes {
    double longest_call_seconds;
    unsigned singletons;    /* of the launch that this run is the first of */
    bool follows_singleton; /* the finding is with the first run of its launch */
};

struct job_notes {
    struct run_notes *runs;  /* by number - 1 */
    float *cpu_seconds;      /* as in struct facts */
    uint64_t cpu_ns_at_init; /* of the rank that is being read */
};

static bool is_singleton(const struct run *run)
{
    return run->has_mpi && run->size == 1 && run->launcher_size > 1;
}

/* One launch's worlds have its step and task count, and may have nothing else in common. */
static bool same_launch(const struct run *first, const struct run *run)
{
    return is_singleton(run) && run->step_id == first->step_id &&
           run->launcher_size == first->launcher_size;
}

static struct run_notes *note_singletons(const struct job *job)
{
    struct run_notes *notes = g_new0(struct run_notes, job->runs->len);
    const struct run *first = NULL;
    g_autoptr(GHashTable) tasks = g_hash_table_new(g_int_hash, g_int_equal);
    for (guint i = 0; i < job->runs->len; i++) {
        const struct run *run = job->runs->pdata[i];
        if (!is_singleton(run))
            continue;
        /* A task that comes again runs its next command, as in an interactive shell. */
        if (first == NULL || !same_launch(first, run) ||
            g_hash_table_contains(tasks, &run->first_task)) {
            first = run;
            g_hash_table_remove_all(tasks);
        }
        g_hash_table_add(tasks, (void *)&run->first_task);
        notes[first->number - 1].singletons++;
        notes[i].follows_singleton = run != first;
    }
    return notes;
}

static void *create(struct job *job)
{
    struct job_notes *notes = g_new(struct job_notes, 1);
    *notes = (struct job_notes){note_singletons(job), g_new(float, job->rank_count), 0};
    for (guint i = 0; i < job->rank_count; i++)
        notes->cpu_seconds[i] = NAN;
    return notes;
}

static void destroy(void *state)
{
    struct job_notes *notes = state;
    g_free(notes->runs);
    g_free(notes->cpu_seconds);
    g_free(notes);
}

static void note_site(struct run_notes *notes, const struct bundle_site *site)
{
    if (site->kind != SITE_UNFINISHED && site->call != NULL && site->call->family != FAMILY_STARTUP)
        notes->longest_call_seconds = fmax(notes->longest_call_seconds, (double)site->max_ns / 1e9);
}

static void note_cpu_time(struct job_notes *notes, const struct rank *rank,
                          const struct placement_figures *seen)
{
    if (placement_was_seen_late(seen, rank->seconds) && seen->cpu_ns >= notes->cpu_ns_at_init)
        notes->cpu_seconds[rank->index] = (float)(seen->cpu_ns - notes->cpu_ns_at_init) / 1e9F;
}

/* Only a hang needs more than the model holds. */
static int read_record(void *state, struct node *node, struct rank *rank,
                       struct bundle_reader *reader, int id, struct error *error)
{
    (void)node;
    struct job_notes *notes = state;
    if (rank == NULL || rank->finished)
        return 0;
    if (id == BUNDLE_RANK) {
        struct bundle_rank record;
        if (bundle_decode(reader, &bundle_rank_type, &record, error) < 0)
            return -1;
        notes->cpu_ns_at_init = record.cpu_ns_at_init;
    } else if (id == BUNDLE_SITE) {
        struct bundle_site site;
        if (bundle_decode(reader, &bundle_site_type, &site, error) < 0)
            return -1;
        note_site(&notes->runs[rank->run->number - 1], &site);
    } else if (id == (int)placement_record_type.id) {
        struct placement_record record;
        if (bundle_decode(reader, &placement_record_type, &record, error) < 0)
            return -1;
        note_cpu_time(notes, rank, &record.figures);
    }
    return 0;
}

static double core_seconds_of_launch(const struct run *first, unsigned singletons)
{
    const GPtrArray *runs = first->job->runs;
    double core_seconds = 0;
    for (guint i = first->number - 1; i < runs->len && singletons > 0; i++) {
        const struct run *run = runs->pdata[i];
        if (!same_launch(first, run))
            continue;
        singletons--;
        core_seconds += run->seconds * ((const struct rank *)run->ranks->pdata[0])->cores;
    }
    return core_seconds;
}

static void describe(void *state, struct run *run, json_t *json, json_t *job_json)
{
    (void)job_json;
    const struct job_notes *job_notes = state;
    const struct run_notes *notes = &job_notes->runs[run->number - 1];
    struct facts facts = facts_gather(run, json);
    facts.cpu_seconds = job_notes->cpu_seconds;
    facts.longest_call_seconds = notes->longest_call_seconds;
    facts.singletons = notes->singletons;
    facts.singleton_core_seconds = core_seconds_of_launch(run, notes->singletons);
    json_object_set_new(json, "findings",
                        notes->follows_singleton ? json_array() : findings_of(&facts));
    verdict_heed_findings(json, notes->follows_singleton);
}

static void print_finding(const json_t *finding, size_t number, struct cost_unit unit, bool in_full,
                          GString *out)
{
    double core_hours = json_get_number(finding, "core_hours");
    g_autofree char *lead = g_strdup_printf("  %zu. ", number);
    if (isnan(core_hours))
        text_paragraph(out, lead, "%s", json_get_text(finding, "title"));
    else
        text_paragraph(out, lead, "%s (at stake: %s core-%s, %s)", json_get_text(finding, "title"),
                       format_amount(core_hours * unit.per_hour).text, unit.name,
                       format_share(json_get_number(finding, "share")).text);
    if (!in_full)
        return;
    text_paragraph(out, "     ", "%s", json_get_text(finding, "text"));
    text_paragraph(out, "     Next: ", "%s", json_get_text(finding, "advice"));
}

static void print(const struct text_view *view, GString *out)
{
    const json_t *findings = json_object_get(view->run, "findings");
    if (json_array_size(findings) > 0)
        g_string_append(out, "\nFindings\n");
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(json_array_get(findings, i), i + 1,
                      cost_unit_for(json_get_number(view->run, "core_hours")),
                      view->all || i < FINDINGS_IN_FULL, out);
}

const struct section findings_section = {
    .name = "findings",
    .order = SECTION_ORDER_FINDINGS,
    .create = create,
    .destroy = destroy,
    .read = read_record,
    .describe = describe,
    .print = print,
};
