#include "cli/trace_options.h"

#include <stdlib.h>

#include "aggregator/store/leave_root.h"
#include "aggregator/store/store.h"
#include "aggregator/trace/run.h"
#include "common/log.h"
#include "common/plan.h"
#include "policies/quantity.h"

static uint64_t chosen_run; /* from 1; 0 if none was named */
static int32_t chosen_ranks[2 * RANK_LIST_MAX_RANGES];
static struct trace_selection chosen;

static int64_t parse_time(const struct command *command, const char *option, const char *text,
                          int64_t otherwise)
{
    struct error error;
    uint64_t ns = otherwise;
    if (text != NULL && quantity_duration(text, &ns, &error) != 0)
        exit(command_usage_error(command, "%s: %s", option, error.text));
    return (int64_t)MIN(ns, INT64_MAX);
}

static void parse_ranks(const struct command *command, char **texts)
{
    struct rank_list list = {0};
    struct error error;
    for (char **text = texts; *text != NULL; text++) {
        if (rank_list_add(&list, g_strdelimit(*text, ",", '+'), &error) != 0)
            exit(command_usage_error(command, "--rank: %s", error.text));
    }
    for (size_t i = 0; i < list.count; i++) {
        chosen_ranks[2 * i] = (int32_t)MIN(list.ranges[i].first, INT32_MAX);
        chosen_ranks[2 * i + 1] = (int32_t)MIN(list.ranges[i].last, INT32_MAX);
    }
    chosen.ranks = chosen_ranks;
    chosen.rank_ranges = list.count;
}

void trace_options_parse(const struct command *command, const GOptionEntry *options, int *argc,
                         char ***argv, struct trace_selection *selection)
{
    g_autofree char *run = NULL, *from = NULL, *to = NULL;
    g_auto(GStrv) ranks = NULL;
    const GOptionEntry added[] = {
        {"rank", 'r', 0, G_OPTION_ARG_FILENAME_ARRAY, &ranks, "Only these ranks, such as 0,4-7",
         "RANKS"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "From this time in the run: 1.5, 200ms",
         "TIME"},
        {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, "Up to this time", "TIME"},
        {"run", 0, 0, G_OPTION_ARG_FILENAME, &run,
         "The run's number in the report (default: the first that was traced)", "N"},
    };
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *entry = options; entry != NULL && entry->long_name != NULL; entry++)
        g_array_append_vals(entries, entry, 1);
    g_array_append_vals(entries, added, G_N_ELEMENTS(added));
    command_parse(command, &g_array_index(entries, GOptionEntry, 0), FALSE, argc, argv);
    if (*argc > 1)
        exit(command_usage_error(command, "'%s' is one argument too many", (*argv)[1]));

    chosen_run = command_number(command, "--run", run, 1, UINT32_MAX, 0);
    chosen.from = parse_time(command, "--from", from, 0);
    chosen.to = parse_time(command, "--to", to, INT64_MAX);
    if (chosen.to < chosen.from)
        exit(command_usage_error(command, "--to is before --from"));
    if (ranks != NULL)
        parse_ranks(command, ranks);
    *selection = chosen;
}

size_t trace_options_run(void)
{
    return chosen_run;
}

static bool selects_a_traced_rank(const struct trace_summary *summary)
{
    for (size_t i = 0; i < summary->rank_count; i++) {
        if (trace_selects_rank(&chosen, summary->ranks[i].rank))
            return true;
    }
    return false;
}

char *trace_options_folder(const char *job, struct error *error)
{
    g_autofree char *resolved = store_resolve(job, command_policy_path(), error);
    if (resolved == NULL)
        return NULL;
    if (g_file_test(resolved, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&resolved);
    g_autofree char *folder = g_path_get_dirname(resolved);
    return leave_root_to_read(folder, error) == 0 ? g_steal_pointer(&folder) : NULL;
}

struct trace *trace_options_open(const char *job, struct error *error)
{
    g_autofree char *folder = trace_options_folder(job, error);
    struct trace *trace = folder != NULL ? trace_open(folder, chosen_run, error) : NULL;
    if (trace == NULL)
        return NULL;
    const struct trace_summary *summary = trace_summary(trace);
    if (chosen_run == 0 && summary->runs > 1)
        log_info("this is run %zu, the first of %zu that were traced; --run chooses another",
                 summary->run, summary->runs);
    if (selects_a_traced_rank(summary))
        return trace;
    error_set(error, "none of those ranks was traced: %zu of %d were, and the first is rank %d",
              summary->rank_count, summary->size, summary->ranks[0].rank);
    trace_close(trace);
    return NULL;
}
