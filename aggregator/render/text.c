/* The text report: the verdict first, then what it rests on, then what is not known. */
#include <math.h>
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/render/rank_calls.h"
#include "aggregator/render/selection.h"
#include "aggregator/render/text_blocks.h"
#include "aggregator/render/text_table.h"
#include "aggregator/section.h"

#define MAX_DETAILED_RUNS 3
#define MAX_LISTED_NAMES 8
#define MAX_LISTED_GAPS 6

static const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_get_text(object, key);
    return text != NULL && *text != '\0' ? text : otherwise;
}

/* "a, b and 3 more", from an array of strings or from the `key` of each of its objects. */
static char *join_names(json_t *array, const char *key, bool all)
{
    GString *names = g_string_new(NULL);
    size_t size = json_array_size(array), count = all ? size : MIN(size, MAX_LISTED_NAMES);
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(array, i);
        const char *name = key != NULL ? json_get_text(entry, key) : json_string_value(entry);
        g_string_append_printf(names, i > 0 ? ", %s" : "%s", name != NULL ? name : "?");
    }
    if (count < size)
        g_string_append_printf(names, " and %zu more", size - count);
    return g_string_free(names, FALSE);
}

static void print_job(json_t *job, bool all, GString *out)
{
    g_autoptr(GString) line = g_string_new("mpiprof report");
    g_autofree char *id = json_get_job_id(job);
    if (id[0] != '\0')
        g_string_append_printf(line, " of job %s", id);
    if (text_or(job, "name", NULL) != NULL)
        g_string_append_printf(line, " \"%s\"", json_get_text(job, "name"));
    if (text_or(job, "user", NULL) != NULL)
        g_string_append_printf(line, ", user %s", json_get_text(job, "user"));
    if (text_or(job, "state", NULL) != NULL)
        g_string_append_printf(line, ", %s", json_get_text(job, "state"));
    text_line(out, "%s", line->str);

    g_autofree char *missing = join_names(json_object_get(job, "missing_nodes"), NULL, all);
    if (*missing != '\0')
        text_paragraph(out, "PARTIAL: ", "data is missing from the nodes %s.", missing);
    json_t *problems = json_object_get(job, "problems");
    for (size_t i = 0; i < json_array_size(problems) && (all || i < MAX_LISTED_GAPS); i++)
        text_paragraph(out, "PARTIAL: ", "%s", json_string_value(json_array_get(problems, i)));
}

static void print_run_heading(json_t *run, bool is_numbered, GString *out)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (is_numbered)
        g_string_printf(line, "Run %.0f, ", json_get_number(run, "number"));
    g_autofree char *names = join_names(json_object_get(run, "executables"), "name", false);
    double ranks = json_get_number(run, "ranks"), nodes = json_get_number(run, "nodes");
    g_string_append_printf(line, "%s: %s rank%s on %s node%s for %s", names,
                           format_count(ranks).text, plural_s(ranks), format_count(nodes).text,
                           plural_s(nodes), format_seconds(json_get_number(run, "seconds")).text);
    /* Libraries follow their name and version with a comma and much else. */
    g_autofree char *library = g_strdup(text_or(json_object_get(run, "mpi"), "library", ""));
    library[strcspn(library, ",")] = '\0';
    if (*library != '\0')
        g_string_append_printf(line, ", with %s", g_strdelimit(library, "\t", ' '));
    g_string_append(out, is_numbered ? "\n" : "");
    text_paragraph(out, "", "%s", line->str);
}

static void print_verdict(json_t *run, GString *out)
{
    json_t *verdict = json_object_get(run, "verdict");
    const char *grade = text_or(verdict, "grade", "unknown");
    if (json_is_false(json_object_get(run, "complete")))
        grade = "incomplete";
    g_autofree char *word = g_ascii_strup(grade, -1);
    g_autofree char *lead =
        g_str_equal(grade, "unknown") ? g_strdup("") : g_strconcat(word, ": ", NULL);
    g_autoptr(GString) text = g_string_new(text_or(verdict, "text", ""));
    double used = json_get_number(run, "core_hours"),
           lost = json_get_number(run, "core_hours_lost");
    struct cost_unit unit = cost_unit_for(used);
    if (!isnan(lost) && g_strcmp0(json_get_text(verdict, "grade"), "unknown") != 0)
        g_string_append_printf(text, " The time lost is %s of the run's %s core-%s.",
                               format_amount(lost * unit.per_hour).text,
                               format_amount(used * unit.per_hour).text, unit.name);
    g_string_append_c(out, '\n');
    text_paragraph(out, lead, "%s", text->str);
}

static void print_extreme_ranks(const char *lead, json_t *ranks, size_t limit, GString *out)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < MIN(limit, json_array_size(ranks)); i++) {
        json_t *rank = json_array_get(ranks, i);
        struct estimate seconds = json_get_estimate(rank, "compute_seconds");
        g_string_append_printf(line, "%srank %.0f", i > 0 ? ", " : "",
                               json_get_number(rank, "rank"));
        if (i == 0)
            g_string_append_printf(line, " on %s computed", text_or(rank, "host", "?"));
        g_string_append_printf(line, i == 0 ? " %s%s" : " (%s%s)",
                               seconds.low < seconds.high ? "~" : "",
                               format_seconds(seconds.value).text);
    }
    text_paragraph(out, lead, "%s", line->str);
}

/* `subject` is a run or an executable. */
static void print_efficiency(json_t *subject, GString *out)
{
    static const char *const rows[][3] = {
        {"parallel", "Parallel efficiency", "outside MPI, as a share of all ranks' run time"},
        {"load_balance", "  Load balance", "the average rank's computing against the busiest's"},
        {"communication", "  Communication efficiency",
         "the busiest rank's computing against the run time"},
    };
    struct estimate share = json_get_estimate(subject, "mpi_share");
    if (isnan(share.value))
        return;
    g_autofree char *headings =
        g_strdup_printf("Time in MPI|%s|", format_estimate(share, format_share).text);
    struct text_table *table = text_table_create(headings);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct estimate figure =
            json_get_estimate(json_object_get(subject, "efficiency"), rows[i][0]);
        text_table_add(table, rows[i][1], format_estimate(figure, format_share).text, rows[i][2]);
    }
    g_string_append(out, "\nEfficiency\n");
    text_table_finish(table, out);
    if (json_array_size(json_object_get(subject, "most_loaded")) < 2)
        return;
    /* Of few ranks, none is to be on both lines. */
    double ranks = fmax(json_get_number(subject, "ranks"), json_get_number(subject, "rank_count"));
    size_t limit = (size_t)fmin(fmax(ranks / 2, 1), MAX_LISTED_NAMES);
    print_extreme_ranks("  Most loaded:  ", json_object_get(subject, "most_loaded"), limit, out);
    print_extreme_ranks("  Least loaded: ", json_object_get(subject, "least_loaded"), limit, out);
}

static void print_sampling(json_t *run, GString *out)
{
    double ranks = json_get_number(run, "ranks");
    double sampled = (double)json_array_size(json_object_get(run, "sampled_ranks"));
    double missing = json_get_number(json_object_get(run, "missing_ranks"), "rank_count");
    const char *spec = text_or(json_object_get(run, "sampling"), "spec", "unknown plan");
    if (sampled == ranks)
        text_paragraph(out, "Sampled: ", "every rank (%s).", spec);
    else
        text_paragraph(
            out, "Sampled: ", "%s of %s ranks (%s).%s", format_count(sampled).text,
            format_count(ranks).text, spec,
            sampled + missing < ranks && json_is_object(json_object_get(run, "mpi"))
                ? " The others were watched: every call was counted. An estimate has a ~ "
                  "or its 95% interval in brackets; >= is a lower bound."
                : "");
}

static void print_binaries(json_t *run, bool of_system, const char *lead, bool all, GString *out)
{
    json_t *paths = json_object_get(run, "binaries_without_debug_info");
    g_autoptr(json_t) chosen = json_array();
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (path != NULL && path_is_of_system(path) == of_system)
            json_array_append_new(chosen, json_string(of_system ? strrchr(path, '/') + 1 : path));
    }
    g_autofree char *names = join_names(chosen, NULL, all);
    if (*names != '\0')
        text_paragraph(out, lead, "%s", names);
}

static void print_gaps(json_t *run, bool all, GString *out)
{
    static const char *const rank_sets[][2] = {{"missing_ranks", "No data: "},
                                               {"unfinished_ranks", "Did not finish: "}};
    g_string_append_c(out, '\n');
    print_sampling(run, out);
    for (size_t i = 0; i < G_N_ELEMENTS(rank_sets); i++) {
        g_autofree char *ranks = format_ranks(json_object_get(run, rank_sets[i][0]));
        if (*ranks != '\0')
            text_paragraph(out, rank_sets[i][1], "%s.", ranks);
    }
    print_binaries(run, false, "Build with -g for source lines: ", all, out);
    print_binaries(run, true, "Source lines need the debug packages of: ", all, out);
    json_t *gaps = json_object_get(run, "not_measured");
    size_t count = all ? json_array_size(gaps) : MIN(json_array_size(gaps), MAX_LISTED_GAPS);
    for (size_t i = 0; i < count; i++) {
        json_t *gap = json_array_get(gaps, i);
        text_paragraph(out, i == 0 ? "Not measured: " : "              ", "%s, because %s.",
                       text_or(gap, "what", "?"), text_or(gap, "because", "?"));
    }
    if (count < json_array_size(gaps))
        text_line(out, "              %zu more: see --all.", json_array_size(gaps) - count);
}

static void print_sections(const struct text_view *view, bool findings, GString *out)
{
    for (const struct section *const *section = sections_in_order(); *section != NULL; section++) {
        if ((*section)->print != NULL && ((*section)->order == SECTION_ORDER_FINDINGS) == findings)
            (*section)->print(view, out);
    }
}

static void print_whole_run(const struct text_view *view, GString *out)
{
    json_t *run = view->run, *executables = json_object_get(run, "executables");
    double seconds = json_get_number(run, "rank_seconds");
    print_verdict(run, out);
    print_sections(view, true, out);
    print_open_calls(json_object_get(run, "open_calls"), view->all, out);
    print_efficiency(run, out);
    if (json_array_size(executables) > 1) {
        print_executables(executables, out);
        print_executable_traffic(json_object_get(run, "executable_traffic"), view->all, out);
    }
    print_calls(json_object_get(run, "calls"), seconds, view->all, out);
    print_sites(run, seconds, view->all, out);
    print_regions(json_object_get(run, "regions"), seconds, view->all, out);
    print_stacks(json_object_get(run, "stacks"), view->all, out);
    if (view->all) {
        print_communicators(json_object_get(run, "communicators"), out);
        print_message_sizes(json_object_get(run, "calls"), out);
    }
}

static void print_executable(const struct text_view *view, GString *out)
{
    json_t *executable = view->executable;
    json_t *tables = json_object_get(executable, "calls") != NULL ? executable : view->run;
    double seconds = json_get_number(executable, "rank_seconds");
    g_autofree char *ranks = format_ranks(executable);
    text_paragraph(g_string_append_c(out, '\n'), "Executable ", "%s: %s, %s of them sampled",
                   text_or(executable, "path", "?"), ranks,
                   format_count(json_get_number(executable, "sampled")).text);
    print_efficiency(executable, out);
    print_calls(json_object_get(tables, "calls"), seconds, view->all, out);
    print_sites(tables, seconds, view->all, out);
}

/* The run holds the rows of one rank, or of one node's. */
static void print_loaded_ranks(const struct text_view *view, GString *out)
{
    json_t *ranks = json_object_get(view->run, "per_rank");
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(ranks); i++)
        seconds += json_get_number(json_array_get(ranks, i), "seconds");
    text_line(g_string_append_c(out, '\n'), "On node %s",
              text_or(json_array_get(ranks, 0), "host", "?"));
    print_ranks(ranks, view->all, out);
    g_autoptr(json_t) calls = calls_of_loaded_ranks(view->run);
    print_calls(calls, seconds, view->all, out);
    print_sites(view->rank_detail, seconds, view->all, out);
    print_pairs(json_object_get(view->run, "pairs"), view->all, out);
    if (view->rank != NULL && view->rank_detail == NULL)
        text_line(g_string_append_c(out, '\n'),
                  "This rank was only watched. For its times and call sites: --mpiprof=ranks=%.0f",
                  json_get_number(view->rank, "rank"));
}

static void print_run(json_t *job, json_t *run, const struct selection *selection, bool is_numbered,
                      GString *out)
{
    struct text_view view = {.job = job,
                             .run = run,
                             .executable = selected_executable(selection, run),
                             .node = selection->node,
                             .all = selection->all};
    if (selection->rank >= 0) {
        view.rank = json_array_get(json_object_get(run, "per_rank"), 0);
        view.rank_detail = json_array_get(json_object_get(run, "rank_details"), 0);
    }
    print_run_heading(run, is_numbered, out);
    if (view.executable != NULL)
        print_executable(&view, out);
    else if (selects_ranks(selection))
        print_loaded_ranks(&view, out);
    else
        print_whole_run(&view, out);
    if (!run_is_abridged(run))
        print_sections(&view, false, out);
    print_gaps(run, view.all, out);
    if (run_is_abridged(run))
        text_line(out, "For all of this run: --run %.0f", json_get_number(run, "number"));
}

static void print_report(json_t *report, const struct selection *selection, GString *out)
{
    json_t *job = json_object_get(report, "job"), *runs = json_object_get(report, "runs");
    size_t count = json_array_size(runs);
    print_job(job, selection->all, out);
    if (count == 0)
        text_line(out, "Nothing was measured: no rank left any data.");
    if (count > 1 && !selects_ranks(selection))
        print_runs(runs, selection->all, out);
    bool shows_every_run = selection->all || count <= MAX_DETAILED_RUNS;
    json_t *main_run = report_main_run(report), *troubled_run = report_troubled_run(report);
    for (size_t i = 0; i < count; i++) {
        json_t *run = json_array_get(runs, i);
        if (shows_every_run || run == main_run || run == troubled_run)
            print_run(job, run, selection, count > 1 || selection->run != 0, out);
    }
    if (!shows_every_run)
        text_line(g_string_append_c(out, '\n'), "For another of the %s runs: --run NUMBER",
                  format_count((double)count).text);
}

void render_summary(json_t *report, GString *out)
{
    print_report(report, &SELECT_EVERYTHING, out);
}

int render_text(const char *path, const struct selection *selection, FILE *out, struct error *error)
{
    bool needs_rows = selection->rank >= 0 || selection->node != NULL;
    struct report_parts parts = {.keep = needs_rows ? keep_every_row : NULL,
                                 .whole_run = selection->all ? REPORT_EVERY_RUN : 0};
    g_autoptr(json_t) report = selection_load(path, selection, parts, error);
    if (report == NULL)
        return -1;
    g_autoptr(GString) text = g_string_new(NULL);
    print_report(report, selection, text);
    fwrite(text->str, 1, text->len, out);
    return 0;
}
