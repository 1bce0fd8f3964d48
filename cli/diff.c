#include <stdio.h>
#include <stdlib.h>

#include "aggregator/diff/diff.h"
#include "aggregator/json.h"
#include "aggregator/report.h"
#include "cli/command.h"

extern const struct command diff_command;

static json_t *load(const char *job, int run, struct error *error)
{
    g_autofree char *path = command_report_path(job, error);
    json_t *report = path != NULL
                         ? report_load_parts(path, (struct report_parts){.whole_run = run}, error)
                         : NULL;
    report_warn_if_partial(report, path);
    return report;
}

enum {
    TEXT,
    JSON,
    CSV
};
static const char *const formats[] = {[TEXT] = "text", [JSON] = "json", [CSV] = "csv", NULL};

static void print(json_t *diff, int format, bool all)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (format == TEXT) {
        diff_append_text(out, diff, all);
    } else if (format == CSV) {
        diff_append_csv(out, diff);
    } else {
        json_append_value(out, diff);
        g_string_append_c(out, '\n');
    }
    fputs(out->str, stdout);
}

static int run(int argc, char **argv)
{
    g_autofree char *format = NULL;
    gboolean all = FALSE;
    struct diff_side a = {0}, b = {0};
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (default), json or csv", "FORMAT"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Text: every row, not only the largest changes",
         NULL},
        {"run-a", 0, 0, G_OPTION_ARG_INT, &a.run, "Which run of A (default: the costliest)", "N"},
        {"run-b", 0, 0, G_OPTION_ARG_INT, &b.run, "Which run of B", "N"},
        {0},
    };
    command_parse(&diff_command, options, FALSE, &argc, &argv);
    if (argc != 2)
        return command_usage_error(&diff_command, "name two jobs");
    int chosen = command_format(&diff_command, format, formats);
    if (a.run < 0 || b.run < 0)
        return command_usage_error(&diff_command, "runs are numbered from 1");

    struct error error;
    g_autoptr(json_t) report_a = a.report = load(argv[0], a.run, &error);
    g_autoptr(json_t) report_b = b.report = report_a != NULL ? load(argv[1], b.run, &error) : NULL;
    g_autoptr(json_t) diff = report_b != NULL ? diff_jobs(a, b, &error) : NULL;
    if (diff == NULL)
        return command_fail(&error);
    print(diff, chosen, all);
    return EXIT_SUCCESS;
}

const struct command diff_command = {"diff", "A B", "Show what changed from job A to job B", run};
