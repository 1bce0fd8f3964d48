/* The Kunpeng DevKit's command line, translated onto mpiprof's. Its long options take one dash or
 * two, which getopt_long_only() reads and GLib does not. */
#include <getopt.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "aggregator/store/leave_root.h"
#include "aggregator/trace/database.h"
#include "aggregator/trace/devkit.h"
#include "aggregator/trace/query.h"
#include "cli/command.h"
#include "common/install.h"
#include "common/log.h"
#include "common/plan.h"
#include "policies/quantity.h"

#define DATABASE_NAME "time_series.db"
#define CLOCK_NOTE "Times are in nanoseconds: the clock rate is 1000 MHz."
#define COMMON_OPTIONS                                                                             \
    "  -l, --log-level 0..3       debug, info (default), warning, error\n"                         \
    "  -h, --help\n"

enum {
    BACKTRACE = 128,
    DEPTH,
    MODE,
    RATIO,
    SEED,
    PATH,
    KEYS,
};

static const struct option all_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"log-level", required_argument, NULL, 'l'},
    {"input", required_argument, NULL, 'i'},
    {"output", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, 'f'},
    {"backtrace", no_argument, NULL, BACKTRACE},
    {"backtrace_max_depth", required_argument, NULL, DEPTH},
    {"samp_mode", required_argument, NULL, MODE},
    {"samp_ratio", required_argument, NULL, RATIO},
    {"samp_random", required_argument, NULL, SEED},
    {"path", required_argument, NULL, PATH},
    {"page", required_argument, NULL, 'p'},
    {"pagesize", required_argument, NULL, 's'},
    {"rank", required_argument, NULL, 'r'},
    {"detail", no_argument, NULL, 'd'},
};

struct subcommand {
    const char *name, *summary, *help;
    int keys[10]; /* its options, ended by 0 */
    bool takes_program;
    int (*run)(char **operands, struct error *error);
};

static const struct subcommand *current;
static const char *given[KEYS]; /* each option's value, "" for a flag, or NULL */

G_GNUC_NORETURN G_GNUC_PRINTF(1, 2) static void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    command_print_misuse("mpi_adaptive_tool", current->name, format, arguments);
    va_end(arguments);
    exit(EXIT_USAGE);
}

static const struct option *option_of(int key)
{
    const struct option *option = all_options;
    while (option->val != key)
        option++;
    return option;
}

static const char *required(int key)
{
    if (given[key] == NULL || given[key][0] == '\0')
        refuse("--%s is required", option_of(key)->name);
    return given[key];
}

static int64_t number(int key, uint64_t least, uint64_t most, uint64_t otherwise)
{
    struct error error;
    if (given[key] != NULL && quantity_integer(given[key], least, most, &otherwise, &error) != 0)
        refuse("--%s: %s", option_of(key)->name, error.text);
    return (int64_t)otherwise;
}

/* Every rank runs this program, and one of them is enough to give advice. */
static bool is_first_rank(void)
{
    const char *rank = getenv("PMIX_RANK") != NULL ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    return rank == NULL || g_str_equal(rank, "0");
}

static void warn_of_surprises(int64_t mode, uint64_t share, int64_t depth)
{
    if (mode == 2 && share == 0)
        log_warning("a ratio of 0 samples nothing, so there will be no events: set -samp_ratio");
    if (mode != 2 && share > 0)
        log_warning("-samp_ratio has no effect without -samp_mode 2");
    if (given[BACKTRACE] != NULL && depth > PLAN_MAX_BACKTRACE_DEPTH)
        log_warning("stacks are recorded to a depth of %d at most", PLAN_MAX_BACKTRACE_DEPTH);
}

static char *translate_to_spec(void)
{
    struct error error;
    uint64_t share = 0;
    if (given[RATIO] != NULL && quantity_percent(given[RATIO], &share, &error) != 0)
        refuse("--samp_ratio: %s", error.text);
    int64_t mode = number(MODE, 1, 3, 1), depth = number(DEPTH, 1, INT32_MAX, 20);
    if (is_first_rank())
        warn_of_surprises(mode, share, depth);

    GString *spec = g_string_new(mode == 1 ? "full" : mode == 2 ? "ratio=" : "adaptive");
    if (mode == 2)
        g_string_append(spec, given[RATIO] != NULL ? given[RATIO] : "0");
    g_string_append(spec, ",trace");
    if (given[BACKTRACE] != NULL)
        g_string_append_printf(spec, ",backtrace=%d", (int)MIN(depth, PLAN_MAX_BACKTRACE_DEPTH));
    if (given[SEED] != NULL) {
        uint64_t seed;
        if (quantity_integer(given[SEED] + (given[SEED][0] == '-'), 0, UINT64_MAX, &seed, NULL) !=
            0)
            refuse("--samp_random takes a whole number of 64 bits, not '%s'", given[SEED]);
        g_string_append_printf(spec, ",seed=%s", given[SEED]);
    }
    return g_string_free(spec, FALSE);
}

static int sclrun(char **program, struct error *error)
{
    const char *output = required('o');
    if (program[0] == NULL)
        refuse("name the program to run");
    char mpiprof[PATH_MAX];
    if (install_find(INSTALL_COMMAND, mpiprof) != 0)
        return error_set(error, "cannot find %s: %m", mpiprof);
    g_autofree char *spec = translate_to_spec();
    const char *level = given['l'] != NULL ? given['l'] : "info";
    const char *words[] = {mpiprof, "run", "--log-level", level, "-p", spec, "-o", output};
    g_autoptr(GArray) command = g_array_new(TRUE, FALSE, sizeof(char *));
    g_array_append_vals(command, words, G_N_ELEMENTS(words));
    if (given['f'] != NULL)
        g_array_append_vals(command, (const char *[]){"-f"}, 1);
    g_array_append_vals(command, (const char *[]){"--"}, 1);
    g_array_append_vals(command, program, g_strv_length(program));
    execv(mpiprof, &g_array_index(command, char *, 0));
    return error_set(error, "cannot run %s: %m", mpiprof);
}

static struct trace *open_input(const char *output, struct error *error)
{
    printf("Configured:\n  Input: %s\n  Output: %s\n" CLOCK_NOTE "\n", required('i'), output);
    fflush(stdout);
    if (access(given['i'], R_OK | X_OK) != 0) {
        error_set(error, "cannot read the folder %s: %m", given['i']);
        return NULL;
    }
    if (leave_root_to_read(given['i'], error) < 0)
        return NULL;
    struct trace *trace = trace_open(given['i'], 0, error);
    if (trace != NULL && trace_summary(trace)->runs > 1)
        log_warning("this is the first of %zu traced runs; `mpiprof events --run` shows the others",
                    trace_summary(trace)->runs);
    return trace;
}

static int sclread(char **operands G_GNUC_UNUSED, struct error *error)
{
    struct trace *trace = open_input(given['o'] != NULL ? required('o') : "stdout", error);
    if (trace == NULL)
        return -1;
    int result = given['o'] != NULL ? devkit_write_folder(trace, given['o'], given['f'], error)
                                    : devkit_write_events(trace, stdout, error);
    trace_close(trace);
    return result;
}

static char *database_path(const char *path)
{
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR) || g_str_has_suffix(path, "/");
    return is_folder ? g_build_filename(path, DATABASE_NAME, NULL) : g_strdup(path);
}

static int time_line(char **operands G_GNUC_UNUSED, struct error *error)
{
    g_autofree char *path = database_path(given['o'] != NULL ? required('o') : DATABASE_NAME);
    struct trace *trace = open_input(path, error);
    if (trace == NULL)
        return -1;
    g_autofree char *folder = g_path_get_dirname(path);
    int result = g_mkdir_with_parents(folder, 0777) != 0
                     ? error_set(error, "cannot make the folder %s: %m", folder)
                     : trace_write_database(trace, &TRACE_SELECT_ALL, path, given['f'], error);
    trace_close(trace);
    return result;
}

static int query_timeline_data(char **operands G_GNUC_UNUSED, struct error *error)
{
    g_autofree char *path = database_path(required(PATH));
    const int32_t rank = (int32_t)number('r', 0, INT32_MAX, 0), range[] = {rank, rank};
    const struct query query = {
        .selection = {0, INT64_MAX, given['r'] != NULL ? range : NULL, given['r'] != NULL},
        .page = number('p', 1, QUERY_MOST_PAGES, 1),
        .page_size = number('s', 1, QUERY_MOST_ROWS, 10),
        .detail = given['d'] != NULL,
        .columns = devkit_query_columns,
    };
    if (leave_root_to_read(path, error) < 0 || query_write_page(path, &query, stdout, error) != 0)
        return -1;
    puts("The clock rate is 1000 MHz.");
    return 0;
}

static const struct subcommand subcommands[] = {
    {"sclrun",
     "Trace a program; start it with mpirun, once for each rank",
     "-o DIR [OPTION...] [--] EXE [ARG...]\n"
     "  -o, --output DIR           the results folder\n"
     "  -f, --force                replace earlier results there\n"
     "  --backtrace                record call stacks\n"
     "  -backtrace_max_depth N     ... this deep (default: 20)\n"
     "  -samp_mode 1|2|3           all ranks (default), a fixed ratio, or adaptive\n"
     "  -samp_ratio 0..100         percent of the ranks in mode 2 (default: 0, which is none)\n"
     "  -samp_random SEED          choose the ranks at random\n" COMMON_OPTIONS,
     {'h', 'l', 'o', 'f', BACKTRACE, DEPTH, MODE, RATIO, SEED},
     true,
     sclrun},
    {"sclread",
     "Write the events as text",
     "-i DIR [OPTION...]\n"
     "  -i, --input DIR            what sclrun wrote\n"
     "  -o, --output DIR           a file for each rank goes there (default: standard output)\n"
     "  -f, --force                replace those files\n" COMMON_OPTIONS,
     {'h', 'l', 'i', 'o', 'f'},
     false,
     sclread},
    {"time_line",
     "Align the events and write them as a database",
     "-i DIR [OPTION...]\n"
     "  -i, --input DIR            what sclrun wrote\n"
     "  -o, --output FILE          the database, or its folder (default: " DATABASE_NAME ")\n"
     "  -f, --force                replace it\n" COMMON_OPTIONS,
     {'h', 'l', 'i', 'o', 'f'},
     false,
     time_line},
    {"query_timeline_data",
     "Show a page of that database",
     "--path DB [OPTION...]\n"
     "  --path DB                  the database, or the folder with " DATABASE_NAME "\n"
     "  -p, --page N               (default: 1)\n"
     "  -s, --pagesize N           (default: 10)\n"
     "  -r, --rank R               only this rank\n"
     "  -d, --detail               whole stacks, with files and lines\n" COMMON_OPTIONS,
     {'h', 'l', PATH, 'p', 's', 'r', 'd'},
     false,
     query_timeline_data},
};

static void parse_options(int argc, char **argv)
{
    struct option options[G_N_ELEMENTS(current->keys)] = {0};
    g_autoptr(GString) letters = g_string_new("+:");
    for (size_t i = 0; current->keys[i] != 0; i++) {
        options[i] = *option_of(current->keys[i]);
        if (options[i].val < BACKTRACE)
            g_string_append_printf(letters, "%c%s", options[i].val, options[i].has_arg ? ":" : "");
    }
    for (int key; (key = getopt_long_only(argc, argv, letters->str, options, NULL)) != -1;) {
        if (key == '?' || key == ':')
            refuse(key == '?' ? "'%s' is not an option here" : "%s needs a value",
                   argv[optind - 1]);
        given[key] = optarg != NULL ? optarg : "";
    }
}

static int run_subcommand(int argc, char **argv)
{
    parse_options(argc, argv);
    if (given['h'] != NULL) {
        printf("%s.\n\nUsage: mpi_adaptive_tool %s %s", current->summary, current->name,
               current->help);
        return EXIT_SUCCESS;
    }
    if (optind < argc && !current->takes_program)
        refuse("'%s' is one argument too many", argv[optind]);
    log_set_level(number('l', LOG_LEVEL_DEBUG, LOG_LEVEL_ERROR, LOG_LEVEL_INFO));
    struct error error;
    return current->run(argv + optind, &error) == 0 ? EXIT_SUCCESS : command_fail(&error);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    const char *name = argc > 1 ? argv[1] : "";
    for (current = subcommands; current < subcommands + G_N_ELEMENTS(subcommands); current++) {
        if (g_str_equal(name, current->name))
            return run_subcommand(argc - 1, argv + 1);
    }
    bool asked =
        g_str_equal(name, "-h") || g_str_equal(name, "--help") || g_str_equal(name, "-help");
    if (!asked && argc > 1)
        log_error("'%s' is not a command", name);
    FILE *out = asked ? stdout : stderr;
    fputs("Usage: mpi_adaptive_tool COMMAND [OPTION...]\n\nCommands:\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(subcommands); i++)
        fprintf(out, "  %-20s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nEach command takes -h or --help.\n", out);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
