/* `mpiprof list` and `mpiprof site`. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "aggregator/output.h"
#include "aggregator/site/list.h"
#include "aggregator/site/site.h"
#include "cli/command.h"

#define MAX_TOP_ROWS 1000

extern const struct command list_command, site_command;

typedef int listing(const struct policy *policy, const struct job_query *query, GString *out,
                    struct error *error);

static char *since, *until, *user, *account, *rows, *format, *output;
static gboolean all, rebuild, force;

/* clang-format off */
#define SHARED_OPTIONS(formats)                                                                    \
    {"since", 0, 0, G_OPTION_ARG_FILENAME, &since, "From this day (2026-03-01) or age (30d)",      \
     "WHEN"},                                                                                      \
    {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, "Up to this one", "WHEN"},                      \
    {"account", 'A', 0, G_OPTION_ARG_FILENAME, &account, "Only this account's jobs", "NAME"},      \
    {"rows", 'n', 0, G_OPTION_ARG_FILENAME, &rows, "How many rows to show", "N"},                  \
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, formats, "FORMAT"},                           \
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file", "FILE"},              \
    {"force", 'f', 0, G_OPTION_ARG_NONE, &force, "Overwrite it", NULL},                            \
    {"rebuild", 0, 0, G_OPTION_ARG_NONE, &rebuild, "Make the index anew from the reports", NULL}
/* clang-format on */

/* What sets the two commands apart. */
struct listing_kind {
    const struct command *command;
    listing *make;
    const char *formats[5]; /* in the order of their enum */
    uint64_t rows, max_rows;
};

static int parse_query(const struct listing_kind *kind, struct job_query *query,
                       struct error *error)
{
    const int chosen = command_format(kind->command, format, kind->formats);
    const uint64_t count = command_number(kind->command, "--rows", rows, 1, kind->max_rows,
                                          all ? SIZE_MAX : kind->rows);
    *query = (struct job_query){NAN, NAN, user, account, rebuild, count, chosen};
    if ((since != NULL && query_parse_time(since, false, &query->since, error) != 0) ||
        (until != NULL && query_parse_time(until, true, &query->until, error) != 0))
        return -1;
    return query->since > query->until ? error_set(error, "--since is after --until") : 0;
}

static int print_listing(listing *make, const struct policy *policy, const struct job_query *query,
                         struct error *error)
{
    /* Opened first, since root gives up its rights on the way, but emptied only after success. */
    if (output != NULL && output_check(output, force, error) != 0)
        return -1;
    if (output != NULL && freopen(output, force ? "a" : "wx", stdout) == NULL)
        return error_set(error, "cannot write %s: %m", output);
    g_autoptr(GString) text = g_string_new(NULL);
    if (make(policy, query, text, error) != 0)
        return -1;
    if (output != NULL && ftruncate(STDOUT_FILENO, 0) != 0)
        return error_set(error, "cannot write %s: %m", output);
    fputs(text->str, stdout);
    return 0;
}

static int run(const struct listing_kind *kind, char **operands)
{
    struct error error;
    struct job_query query;
    if (operands[0] != NULL)
        return command_usage_error(kind->command, "'%s' is not an option", operands[0]);
    if (parse_query(kind, &query, &error) != 0)
        return command_usage_error(kind->command, "%s", error.text);
    struct policy *policy = policy_load(command_policy_path(), &error);
    int status = policy != NULL ? print_listing(kind->make, policy, &query, &error) : -1;
    policy_destroy(policy);
    return status == 0 ? EXIT_SUCCESS : command_fail(&error);
}

static int run_list(int argc, char **argv)
{
    const GOptionEntry options[] = {
        {"all", 'a', 0, G_OPTION_ARG_NONE, &all, "All jobs, not the newest 20", NULL},
        SHARED_OPTIONS("text, csv or json"),
        {0},
    };
    command_parse(&list_command, options, FALSE, &argc, &argv);
    static const struct listing_kind kind = {
        &list_command, list_jobs, {"text", "csv", "json"}, 20, UINT32_MAX};
    return run(&kind, argv);
}

static int run_site(int argc, char **argv)
{
    const GOptionEntry options[] = {
        {"user", 'u', 0, G_OPTION_ARG_FILENAME, &user, "Only this user's jobs", "NAME"},
        SHARED_OPTIONS("text, csv, json or html"),
        {0},
    };
    command_parse(&site_command, options, FALSE, &argc, &argv);
    static const struct listing_kind kind = {
        &site_command, site_overview, {"text", "csv", "json", "html"}, 10, MAX_TOP_ROWS};
    return run(&kind, argv);
}

const struct command list_command = {"list", "", "List your profiled jobs", run_list};
const struct command site_command = {"site", "", "Sum up the jobs of all users", run_site};
