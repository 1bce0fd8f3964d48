/* The report's `findings`. */
#include "aggregator/findings/rules.h"
#include "aggregator/section.h"

#define FINDINGS_IN_FULL 2

struct run_notes {
    double longest_call_seconds;
    unsigned singletons;    /* of the launch that this run is the first of */
    bool follows_singleton; /* the finding is with the first run of its launch */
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

/* Returns the runs' notes, by number - 1. */
static void *create(struct job *job)
{
    struct run_notes *notes = g_new0(struct run_notes, job->runs->len);
    const struct run *first = NULL;
    for (guint i = 0; i < job->runs->len; i++) {
        const struct run *run = job->runs->pdata[i];
        if (!is_singleton(run))
            continue;
        if (first == NULL || !same_launch(first, run) ||
            notes[first->number - 1].singletons == (unsigned)first->launcher_size)
            first = run;
        notes[first->number - 1].singletons++;
        notes[i].follows_singleton = run != first;
    }
    return notes;
}

static int read_record(void *state, struct node *node, struct rank *rank,
                       struct bundle_reader *reader, int id, struct error *error)
{
    (void)node;
    struct bundle_site site;
    if (id != BUNDLE_SITE || rank == NULL || rank->finished)
        return 0;
    if (bundle_decode(reader, &bundle_site_type, &site, error) < 0)
        return -1;
    struct run_notes *notes = (struct run_notes *)state + rank->run->number - 1;
    if (site.kind != SITE_UNFINISHED && site.call != NULL && site.call->family != FAMILY_STARTUP)
        notes->longest_call_seconds = fmax(notes->longest_call_seconds, (double)site.max_ns / 1e9);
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
    const struct run_notes *notes = (const struct run_notes *)state + run->number - 1;
    struct facts facts = facts_gather(run, json);
    facts.longest_call_seconds = notes->longest_call_seconds;
    facts.singletons = notes->singletons;
    facts.singleton_core_seconds = core_seconds_of_launch(run, notes->singletons);
    json_object_set_new(json, "findings",
                        notes->follows_singleton ? json_array() : findings_of(&facts));
}

static void print_finding(const json_t *finding, size_t number, bool in_full, GString *out)
{
    double core_hours = json_get_number(finding, "core_hours");
    bool tiny = core_hours < 0.01;
    g_autofree char *lead = g_strdup_printf("  %zu. ", number);
    if (isnan(core_hours))
        text_paragraph(out, lead, "%s", json_get_text(finding, "title"));
    else
        text_paragraph(out, lead, "%s (at stake: %s core-%s, %s)", json_get_text(finding, "title"),
                       format_amount(core_hours * (tiny ? 3600 : 1)).text,
                       tiny ? "seconds" : "hours",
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
        print_finding(json_array_get(findings, i), i + 1, view->all || i < FINDINGS_IN_FULL, out);
}

const struct section findings_section = {
    .name = "findings",
    .order = SECTION_ORDER_FINDINGS,
    .create = create,
    .destroy = g_free,
    .read = read_record,
    .describe = describe,
    .print = print,
};
