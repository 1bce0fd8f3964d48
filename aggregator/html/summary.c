#include "aggregator/html/summary.h"

#include <math.h>
#include <string.h>

#include "aggregator/findings/rules.h"
#include "aggregator/html/page.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"
#include "aggregator/report.h"

#define MOST_FINDINGS 12
#define MOST_LISTED 8
#define LONGEST_TEXT 1000

/* Text from the report, or "", cut so that no name can swell the page. */
struct bounded_text {
    char text[4 * LONGEST_TEXT + sizeof "…"];
};

static struct bounded_text bounded(const char *text)
{
    struct bounded_text result = {""};
    if (text == NULL)
        return result;
    g_utf8_strncpy(result.text, text, LONGEST_TEXT);
    if (g_utf8_strlen(text, -1) > LONGEST_TEXT)
        g_strlcat(result.text, "…", sizeof result.text);
    return result;
}

static struct bounded_text text_of(const json_t *object, const char *key)
{
    return bounded(json_get_text(object, key));
}

char *job_title(json_t *report)
{
    json_t *job = json_object_get(report, "job");
    json_t *program = json_array_get(json_object_get(report_main_run(report), "executables"), 0);
    g_autofree char *whole_id = json_get_job_id(job);
    struct bounded_text id = bounded(whole_id), name = text_of(job, "name");
    /* Outside Slurm a job is named after its command, which is mostly the launcher. */
    if (name.text[0] == '\0' || (id.text[0] == '\0' && program != NULL))
        name = text_of(program, "name");
    if (name.text[0] == '\0')
        return g_strconcat("Job ", id.text, NULL);
    return id.text[0] != '\0' ? g_strdup_printf("%s (job %s)", name.text, id.text)
                              : g_strdup(name.text);
}

char *shell_word(const char *word)
{
    size_t plain = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,/");
    return plain > 0 && word[plain] == '\0' ? g_strdup(word) : g_shell_quote(word);
}

static void append_heading(GString *page, json_t *report)
{
    static const char *const keys[][2] = {
        {"state", ""}, {"user", "user "}, {"account", "account "}, {"partition", "partition "}};
    json_t *job = json_object_get(report, "job");
    g_autofree char *title = job_title(report);
    html_append(page,
                "<p class=\"masthead\"><span class=\"brand\">mpiprof</span> report</p>\n"
                "<h1>%s</h1>\n<p class=\"job\">",
                title);
    const char *separator = "";
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        struct bounded_text value = text_of(job, keys[i][0]);
        if (value.text[0] != '\0') {
            html_append(page, "%s%s%s", separator, keys[i][1], value.text);
            separator = " · ";
        }
    }
    double started = json_get_number(job, "started");
    g_autoptr(GDateTime) date =
        started > 0 && started < 1e11 ? g_date_time_new_from_unix_local((gint64)started) : NULL;
    if (date != NULL) {
        g_autofree char *text = g_date_time_format(date, "%Y-%m-%d %H:%M %Z");
        html_append(page, "%s%s", separator, text);
    }
    g_string_append(page, "</p>\n");
}

static void append_figure(GString *page, const char *label, double value,
                          struct figure_text (*format)(double), const char *remark)
{
    html_append(page, "<td valign=\"top\"><div class=\"note\">%s</div>", label);
    if (isnan(value))
        g_string_append(page, "<div class=\"absent\">not measured</div></td>\n");
    else
        html_append(page, "<div class=\"figure\">%s</div><div class=\"note\">%s</div></td>\n",
                    format(value).text, remark);
}

static void append_estimate(GString *page, const char *label, struct estimate estimate,
                            struct figure_text (*format)(double), const char *remark)
{
    struct figure_text low = format(estimate.low), high = format(estimate.high);
    g_autofree char *interval = g_strdup_printf("estimate: %s to %s", low.text, high.text);
    append_figure(page, label, estimate.value, format,
                  g_str_equal(low.text, high.text) ? remark : interval);
}

static void append_figures(GString *page, json_t *run)
{
    struct estimate parallel = json_get_estimate(json_object_get(run, "efficiency"), "parallel");
    double ranks = json_get_number(run, "ranks"), nodes = json_get_number(run, "nodes");
    double cores = json_get_number(run, "cores");
    struct cost_unit unit = cost_unit_for(json_get_number(run, "core_hours"));
    double cost = json_get_number(run, "core_hours") * unit.per_hour;
    g_autofree char *used_label = g_strdup_printf("Core-%s used", unit.name);
    g_autofree char *lost_label = g_strdup_printf("Core-%s lost", unit.name);
    double most_likely = json_get_number(run, "core_hours_lost") * unit.per_hour;
    struct estimate lost = {most_likely,
                            fmax(0, most_likely - cost * (parallel.high - parallel.value)),
                            fmin(cost, most_likely + cost * (parallel.value - parallel.low))};
    g_autofree char *size =
        g_strdup_printf("%s rank%s on %s node%s", format_count(ranks).text, plural_s(ranks),
                        format_count(nodes).text, plural_s(nodes));
    g_autofree char *on_cores =
        g_strdup_printf("on %s core%s", format_count(cores).text, plural_s(cores));

    g_string_append(page, "<table class=\"figures\" width=\"100%\" role=\"presentation\"><tr>\n");
    append_estimate(page, "Parallel efficiency", parallel, format_share, "of the time outside MPI");
    append_figure(page, "Run time", json_get_number(run, "seconds"), format_seconds, size);
    append_figure(page, used_label, cost, format_amount, on_cores);
    append_estimate(page, lost_label, lost, format_amount, "waiting or communicating");
    g_string_append(page, "</tr></table>\n");
}

/* A list of texts, if it has any. */
static void append_warning(GString *page, const char *lead, json_t *list, const char *separator)
{
    size_t count = json_array_size(list);
    if (count == 0)
        return;
    html_append(page, "<p class=\"warning\"><b>%s</b> ", lead);
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++)
        html_append(page, "%s%s", i > 0 ? separator : "",
                    bounded(json_string_value(json_array_get(list, i))).text);
    if (count > MOST_LISTED)
        html_append(page, " and %s more", format_count((double)(count - MOST_LISTED)).text);
    g_string_append(page, ".</p>\n");
}

static const char *grade_heading(const char *grade, json_t *run)
{
    if (json_get_number(json_object_get(run, "unfinished_ranks"), "rank_count") > 0)
        return "Did not finish";
    if (g_str_equal(grade, "good"))
        return "Ran well";
    if (g_str_equal(grade, "fair"))
        return "Could run better";
    return g_str_equal(grade, "poor") ? "Ran poorly" : "Could not be judged";
}

static void append_verdict(GString *page, json_t *report)
{
    json_t *job = json_object_get(report, "job"), *run = report_main_run(report);
    json_t *verdict = json_object_get(run, "verdict");
    struct bounded_text grade = text_of(verdict, "grade");
    size_t runs = json_array_size(json_object_get(report, "runs"));
    html_append(page,
                "<div class=\"card verdict %s\">\n<h2 class=\"grade\">%s</h2>\n"
                "<p class=\"sentence\">%s</p>\n",
                grade.text, grade_heading(grade.text, run),
                run != NULL ? text_of(verdict, "text").text : "No run left any data.");
    if (run != NULL)
        append_figures(page, run);
    if (runs > 1)
        html_append(page,
                    "<p class=\"warning\">This is run %.0f, the costliest of %s. Together they "
                    "used %s core-hours.</p>\n",
                    json_get_number(run, "number"), format_count((double)runs).text,
                    format_amount(json_get_number(job, "core_hours")).text);
    double missing = json_get_number(json_object_get(run, "missing_ranks"), "rank_count");
    if (missing > 0)
        html_append(page,
                    "<p class=\"warning\"><b>%s rank%s left no data.</b> All figures are of the "
                    "others.</p>\n",
                    format_count(missing).text, plural_s(missing));
    append_warning(page, "These nodes sent no data, and are left out:",
                   json_object_get(job, "missing_nodes"), ", ");
    append_warning(page, "Some data could not be read:", json_object_get(job, "problems"), "; ");
    g_string_append(page, "</div>\n");
}

struct listed_finding {
    json_t *run, *finding;
    size_t number; /* within its run, from 1 */
    double weight;
    size_t repeats; /* in cheaper runs */
};

static int compare_weight(const void *a, const void *b)
{
    const struct listed_finding *first = a, *second = b;
    return (first->weight < second->weight) - (first->weight > second->weight);
}

/* The findings of all runs, costliest first. One that run after run repeats is listed once. */
static GArray *list_findings(json_t *report)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct listed_finding));
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) runs = json_rows_by(json_object_get(report, "runs"), "core_hours");
    for (guint r = 0; r < runs->len; r++) {
        struct listed_finding entry = {.run = runs->pdata[r], .weight = INFINITY};
        size_t i;
        json_array_foreach(json_object_get(entry.run, "findings"), i, entry.finding)
        {
            const char *title = json_get_text(entry.finding, "title");
            guint place = title ? GPOINTER_TO_UINT(g_hash_table_lookup(listed, title)) : 0;
            if (place > 0 &&
                g_array_index(list, struct listed_finding, place - 1).run != entry.run) {
                g_array_index(list, struct listed_finding, place - 1).repeats++;
                continue;
            }
            /* Keeps a run's own order, also where a finding has no cost to sort by. */
            entry.weight = fmin(entry.weight, json_get_number(entry.finding, "core_hours"));
            entry.number = i + 1;
            g_array_append_val(list, entry);
            if (title != NULL)
                g_hash_table_insert(listed, (char *)title, GUINT_TO_POINTER(list->len));
        }
    }
    g_array_sort(list, compare_weight);
    return list;
}

static void append_stake(GString *page, json_t *finding, struct cost_unit unit)
{
    double share = json_get_number(finding, "share");
    double hours = json_get_number(finding, "core_hours");
    if (isnan(share))
        return;
    html_append(page, "<div class=\"stake\">%s of the run", format_share(share).text);
    if (!isnan(hours))
        html_append(page, " · %s core-%s", format_amount(hours * unit.per_hour).text, unit.name);
    g_string_append(page, "</div>\n");
}

static void append_whereabouts(GString *page, const struct listed_finding *entry, bool several_runs)
{
    json_t *finding = entry->finding;
    g_autofree char *place = format_place(finding);
    if (json_get_text(finding, "function") != NULL &&
        strstr(text_of(finding, "text").text, place) == NULL) {
        html_append(page, "<p class=\"note\" title=\"%s\">Where: <code>%s</code></p>\n",
                    text_of(finding, "file").text, bounded(place).text);
    }
    if (!several_runs)
        return;
    html_append(page, "<p class=\"note\">In run %.0f", json_get_number(entry->run, "number"));
    if (entry->repeats > 0)
        html_append(page, ", and in %s more", format_count((double)entry->repeats).text);
    g_string_append(page, ".</p>\n");
}

static void append_moment(GString *page, const struct listed_finding *entry, const char *job)
{
    double number = json_get_number(entry->run, "number");
    json_t *moment = json_object_get(entry->finding, "moment");
    if (!json_is_object(moment))
        return;
    html_append(page,
                "<p class=\"note\">See it on rank %.0f, %s into the trace: <code>mpiprof view %s",
                json_get_number(moment, "rank"),
                format_seconds(json_get_number(moment, "start")).text, job);
    if (number > 1)
        html_append(page, " --run %.0f", number);
    html_append(page, " --finding %zu -o timeline.html</code></p>\n", entry->number);
}

static const char *why_no_finding(json_t *run)
{
    const char *grade = json_get_text(json_object_get(run, "verdict"), "grade");
    if (json_get_number(run, "seconds") < SHORTEST_RUN_SECONDS)
        return "None: the run is too short to look for most kinds.";
    if (g_strcmp0(grade, "fair") != 0 && g_strcmp0(grade, "poor") != 0)
        return "None: nothing that was measured points to a fault.";
    return "No single cause stands out. Look at the costliest MPI calls below, or run the same "
           "problem on fewer ranks and compare the two jobs with mpiprof diff.";
}

static void append_findings(GString *page, json_t *report, const char *job)
{
    g_autoptr(GArray) list = list_findings(report);
    bool several_runs = json_array_size(json_object_get(report, "runs")) > 1;
    g_string_append(page, "<div class=\"card\" id=\"findings\">\n<h2>Findings</h2>\n");
    if (list->len == 0)
        html_append(page, "<p>%s</p>\n", why_no_finding(report_main_run(report)));
    for (guint i = 0; i < MIN(list->len, MOST_FINDINGS); i++) {
        const struct listed_finding *entry = &g_array_index(list, struct listed_finding, i);
        g_string_append(page, "<div class=\"finding\">\n");
        append_stake(page, entry->finding,
                     cost_unit_for(json_get_number(entry->run, "core_hours")));
        html_append(page, "<h3>%u. %s</h3>\n<p>%s</p>\n", i + 1,
                    text_of(entry->finding, "title").text, text_of(entry->finding, "text").text);
        append_whereabouts(page, entry, several_runs);
        append_moment(page, entry, job);
        html_append(page, "<p class=\"advice\"><b>Next step:</b> %s</p>\n</div>\n",
                    text_of(entry->finding, "advice").text);
    }
    if (list->len > MOST_FINDINGS)
        html_append(page, "<p class=\"note\">%u more are in the JSON report.</p>\n",
                    list->len - MOST_FINDINGS);
    g_string_append(page, "</div>\n");
}

/* The job, as an argument that can be pasted into a shell. */
static char *job_argument(json_t *report, const char *job)
{
    g_autofree char *id = json_get_job_id(json_object_get(report, "job"));
    struct bounded_text name = bounded(job != NULL ? job : id);
    return shell_word(name.text[0] != '\0' ? name.text : "JOB");
}

void html_append_summary(GString *page, json_t *report, const char *job)
{
    g_autofree char *argument = job_argument(report, job);
    append_heading(page, report);
    append_verdict(page, report);
    if (report_main_run(report) != NULL)
        append_findings(page, report, argument);
}
