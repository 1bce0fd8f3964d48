#include "aggregator/hotspots/text.h"

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"

#define SUMMARY_FUNCTIONS 3
#define SUMMARY_BINARIES 3
#define NOTABLE_BINARY_SHARE 0.05
#define ALL_FUNCTIONS 40
#define ALL_LINES 20
#define ALL_CALL_GRAPH_ENTRIES 15

/* Sets `functions` too. NULL if the view has no profile. */
static json_t *profile_in_view(const struct text_view *view, json_t **functions)
{
    json_t *profile = json_object_get(view->run, "cpu_profile");
    json_t *executables = json_object_get(profile, "executables"), *candidate;
    if (view->rank != NULL) {
        profile = json_object_get(view->rank_detail, "cpu_profile");
    } else if (view->node != NULL) {
        profile = NULL;
    } else if (view->executable != NULL && json_array_size(executables) > 0) {
        profile = NULL;
        size_t i;
        json_array_foreach(executables, i, candidate)
        {
            if (json_equal(json_object_get(candidate, "name"),
                           json_object_get(view->executable, "name")))
                profile = candidate;
        }
    }
    *functions = json_object_get(profile, "hotspots");
    if (*functions == NULL)
        *functions = json_object_get(view->run, "hotspots");
    return json_is_object(profile) ? profile : NULL;
}

static struct figure_text share_text(const json_t *row, const char *key)
{
    return format_share(json_get_number(row, key));
}

static char *spread_text(const json_t *spread)
{
    if (!json_is_object(spread))
        return NULL;
    return g_strdup_printf(
        "%s to %s (rank %.0f)", format_seconds(json_get_number(spread, "min")).text,
        format_seconds(json_get_number(spread, "max")).text, json_get_number(spread, "max_rank"));
}

static void print_functions(const json_t *functions, size_t limit, bool spread, GString *out)
{
    struct text_table *table =
        text_table_create(spread ? ">Self|95% interval|>Total|Self time of a rank|Function"
                                 : ">Self|95% interval|>Total|>Self time|Function");
    for (size_t i = 0; i < MIN(limit, json_array_size(functions)); i++) {
        const json_t *row = json_array_get(functions, i);
        if (json_get_number(row, "self_share") == 0)
            break;
        g_autofree char *place = format_place(row);
        g_autofree char *name = g_strconcat(
            place, json_is_true(json_object_get(row, "inlined")) ? ", inlined" : "", NULL);
        g_autofree char *time =
            spread ? spread_text(json_object_get(row, "spread"))
                   : g_strdup(format_seconds(json_get_number(row, "self_seconds")).text);
        struct estimate self = json_get_estimate(row, "self_share");
        g_autofree char *interval =
            g_strconcat(format_share(self.low).text, " to ", format_share(self.high).text, NULL);
        text_table_add(table, format_share(self.value).text, interval,
                       share_text(row, "total_share").text, time, name);
    }
    text_table_finish(table, out);
}

/* In stripped libraries, functions have no names, and this is all that tells where the time went.
 */
static void print_binaries(const json_t *binaries, bool all, GString *out)
{
    g_autoptr(GString) line = g_string_new(NULL);
    size_t count = 0;
    for (; count < json_array_size(binaries); count++) {
        const json_t *row = json_array_get(binaries, count);
        const char *path = json_get_text(row, "path");
        if (path == NULL || (!all && (count == SUMMARY_BINARIES ||
                                      json_get_number(row, "self_share") < NOTABLE_BINARY_SHARE)))
            break;
        g_autofree char *name = g_path_get_basename(path);
        g_string_append_printf(line, "%s%s ~%s", count > 0 ? ", " : "", name,
                               share_text(row, "self_share").text);
    }
    if (count > 1)
        text_paragraph(out, "  Self, by binary: ", "%s", line->str);
}

static void print_lines(const json_t *lines, GString *out)
{
    text_line(out, "%s", "");
    text_line(out, "Hottest lines");
    struct text_table *table = text_table_create(">Self|Line|Source");
    for (size_t i = 0; i < MIN(ALL_LINES, json_array_size(lines)); i++) {
        const json_t *row = json_array_get(lines, i);
        json_int_t offset = json_integer_value(json_object_get(row, "offset"));
        g_autofree char *place = format_place(row);
        g_autofree char *address = g_strdup_printf("(address 0x%llx)", offset);
        text_table_add(table, share_text(row, "self_share").text, place,
                       offset != 0 ? address : json_get_text(row, "source"));
    }
    text_table_finish(table, out);
}

static void add_neighbours(struct text_table *table, const json_t *list, const char *relation)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *other = json_array_get(list, i);
        g_autofree char *name = g_strconcat(relation, json_get_text(other, "function"), NULL);
        text_table_add(table, share_text(other, "share").text, "", name);
    }
}

/* A frame that only passes control on, as the C library's start-up does, tells nothing. */
static bool is_telling(const json_t *row)
{
    return json_get_number(row, "self_share") > 0 ||
           json_array_size(json_object_get(row, "callers")) > 1 ||
           json_array_size(json_object_get(row, "callees")) > 1;
}

static void print_call_graph(const json_t *functions, GString *out)
{
    g_autoptr(GPtrArray) rows = json_rows_by(functions, "total_share");
    text_line(out, "%s", "");
    text_line(out, "Callers and callees, by time");
    struct text_table *table = text_table_create(">Total|>Self|Function");
    for (guint i = 0, listed = 0; i < rows->len && listed < ALL_CALL_GRAPH_ENTRIES; i++) {
        const json_t *row = rows->pdata[i];
        if (!is_telling(row))
            continue;
        listed++;
        text_table_add(table, share_text(row, "total_share").text,
                       share_text(row, "self_share").text, json_get_text(row, "function"));
        add_neighbours(table, json_object_get(row, "callers"), "    called by ");
        add_neighbours(table, json_object_get(row, "callees"), "    calls ");
    }
    text_table_finish(table, out);
}

static void print_sampling(const json_t *profile, GString *out)
{
    text_paragraph(
        out, "  ",
        "Sampled on %s at %.0f Hz in %s threads. %s more samples fell inside MPI, and %s "
        "were lost. %s of the stacks lack their outer frames.",
        json_get_text(profile, "event"), json_get_number(profile, "hz"),
        format_count(json_get_number(profile, "threads")).text,
        format_count(json_get_number(profile, "mpi_samples")).text,
        format_count(json_get_number(profile, "lost_samples")).text,
        share_text(profile, "truncated_share").text);
}

void hotspots_print(const struct text_view *view, GString *out)
{
    json_t *functions;
    json_t *profile = profile_in_view(view, &functions);
    if (profile == NULL || json_array_size(functions) == 0)
        return;
    double ranks = json_get_number(profile, "ranks");
    text_line(out, "%s", "");
    text_line(out, "Hotspots: shares of the CPU time outside MPI, from %s samples of %s rank%s",
              format_count(json_get_number(profile, "samples")).text, format_count(ranks).text,
              plural_s(ranks));
    print_functions(functions, view->all ? ALL_FUNCTIONS : SUMMARY_FUNCTIONS, ranks > 1, out);
    print_binaries(json_object_get(profile, "binaries"), view->all, out);
    if (!view->all)
        return;
    print_sampling(profile, out);
    print_lines(json_object_get(profile, "lines"), out);
    print_call_graph(functions, out);
}
