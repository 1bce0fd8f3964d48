#include <string.h>

#include "aggregator/json.h"
#include "aggregator/live/describe.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"

#define MOST_GROUPS 24
#define LONGEST_LIST 32

/* Each takes the time for which no rank has moved, or ignores it. */
static const struct {
    const char *verdict, *lead, *text;
} verdicts[] = {
    {"moving", "RUNNING: ", "ranks entered and left MPI calls in the last second."},
    {"computing", "COMPUTING: ", "no rank waits in MPI, and none has made a call for at least %s."},
    {"finalizing", "ENDING: ", "every rank has reached MPI_Finalize."},
    {"waiting_for_some", "WAITING: ",
     "no rank has moved for at least %s. Some wait in MPI while others are outside it: if no step "
     "should take that long, look at those."},
    {"waiting_for_unseen", "WAITING: ",
     "every rank that answered has been in the same MPI call for at least %s. The others have "
     "ended, or could not be reached."},
    {"stuck", "STUCK? ",
     "every rank has been in the same MPI call for at least %s. Unless one transfer can take that "
     "long, the job is deadlocked."},
};

static char *shorten(const char *list)
{
    if (strlen(list) <= LONGEST_LIST)
        return g_strdup(list);
    const char *comma = g_strrstr_len(list, LONGEST_LIST, ",");
    return g_strdup_printf("%.*s,...", (int)(comma != NULL ? comma - list : LONGEST_LIST), list);
}

static char *describe_activity(const json_t *group)
{
    const char *state = json_get_text(group, "state"), *call = json_get_text(group, "call");
    const char *peers = json_get_text(group, "peers");
    g_autofree char *shown = peers != NULL ? shorten(peers) : NULL;
    if (g_str_equal(state, "moving"))
        return call != NULL ? g_strdup_printf("moving; most in %s", call) : g_strdup(state);
    if (g_str_equal(state, "waiting") || g_str_equal(state, "polling"))
        return g_strconcat(state, " in ", call, shown != NULL ? " for rank " : NULL, shown, NULL);
    return g_strdup(g_str_equal(state, "computing") ? "outside MPI, after the call" : state);
}

static void add_group(struct text_table *table, const json_t *group)
{
    const json_t *place = json_object_get(group, "place");
    g_autofree char *ranks = shorten(json_get_text(group, "rank_list"));
    g_autofree char *activity = describe_activity(group);
    g_autofree char *where = json_is_object(place) ? format_place(place) : NULL;
    text_table_add(table, format_count(json_get_number(group, "rank_count")).text, ranks,
                   format_share(json_get_number(group, "mpi_share_now")).text,
                   format_share(json_get_number(group, "mpi_share")).text,
                   format_seconds(json_get_number(group, "seconds")).text, activity, where);
}

static void append_run(GString *out, const json_t *run)
{
    g_autofree char *name = g_path_get_basename(json_get_text(run, "executable"));
    double nodes = json_get_number(run, "nodes");
    text_line(out, "%s: %s of %s ranks answered, on %s %s", name,
              format_count(json_get_number(run, "ranks_seen")).text,
              format_count(json_get_number(run, "ranks")).text, format_count(nodes).text,
              nodes == 1 ? "node" : "nodes");
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        if (g_str_equal(verdicts[i].verdict, json_get_text(run, "verdict")))
            text_paragraph(out, verdicts[i].lead, verdicts[i].text,
                           format_seconds(json_get_number(run, "seconds")).text);
    }
    g_string_append_c(out, '\n');

    /* The smallest groups are last, and are the ones that the others wait for. */
    const json_t *groups = json_object_get(run, "groups");
    size_t count = json_array_size(groups);
    struct text_table *table = text_table_create(">Count|Ranks|>MPI now|>So far|>For|Doing|Where");
    for (size_t i = 0; i < count; i++) {
        if (i < MOST_GROUPS / 2 || i + MOST_GROUPS / 2 >= count)
            add_group(table, json_array_get(groups, i));
    }
    text_table_finish(table, out);
    if (count > MOST_GROUPS)
        text_line(out, "  %zu more groups are in --format json.", count - MOST_GROUPS);
}

char *live_as_text(const json_t *document)
{
    GString *out = g_string_new(NULL);
    const json_t *runs = json_object_get(document, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        if (i > 0)
            g_string_append_c(out, '\n');
        append_run(out, json_array_get(runs, i));
    }
    if (json_array_size(runs) == 0)
        text_line(out, "No profiled rank of this job is past MPI_Init right now.");
    return g_string_free(out, FALSE);
}
