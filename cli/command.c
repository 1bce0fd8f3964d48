#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "aggregator/store/store.h"
#include "common/log.h"
#include "policies/quantity.h"

static char *policy_path;

static void drop_argument(int index, int *argc, char **argv)
{
    for (int i = index; i < *argc; i++)
        argv[i] = i + 1 < *argc ? argv[i + 1] : NULL;
    (*argc)--;
}

void command_parse(const struct command *command, const GOptionEntry *options,
                   gboolean stop_at_operand, int *argc, char ***argv)
{
    g_autofree char *level_text = NULL;
    const GOptionEntry shared[] = {
        {"policy", 0, 0, G_OPTION_ARG_FILENAME, &policy_path,
         "The site's policy (default: $MPIPROF_POLICY, or the installed one)", "FILE"},
        {"log-level", 0, 0, G_OPTION_ARG_FILENAME, &level_text, "debug, info, warning or error",
         "LEVEL"},
        {0},
    };
    g_autofree char *program = g_strconcat("mpiprof ", command->name, NULL);
    g_set_prgname(program);
    g_autoptr(GOptionContext) context = g_option_context_new(command->usage);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_strict_posix(context, stop_at_operand);
    if (options != NULL)
        g_option_context_add_main_entries(context, options, NULL);
    g_option_context_add_main_entries(context, shared, NULL);

    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse(context, argc, argv, &failure))
        exit(command_usage_error(command, "%s", failure->message));
    drop_argument(0, argc, *argv);
    /* GLib leaves the separator in place when an operand after it starts with a dash. */
    if (*argc > 0 && g_str_equal((*argv)[0], "--"))
        drop_argument(0, argc, *argv);

    enum log_level level = LOG_LEVEL_INFO;
    if (level_text != NULL && log_level_parse(level_text, &level) != 0)
        exit(command_usage_error(command, "--log-level is debug, info, warning or error, not '%s'",
                                 level_text));
    log_set_level(level);
}

const char *command_policy_path(void)
{
    const char *path = policy_path != NULL ? policy_path : getenv("MPIPROF_POLICY");
    return path != NULL && path[0] != '\0' ? path : NULL;
}

char *command_report_path(const char *job, struct error *error)
{
    g_autofree char *resolved = store_resolve(job, command_policy_path(), error);
    return resolved != NULL ? store_report(resolved, error) : NULL;
}

uint64_t command_number(const struct command *command, const char *option, const char *text,
                        uint64_t least, uint64_t most, uint64_t otherwise)
{
    struct error error;
    if (text != NULL && quantity_integer(text, least, most, &otherwise, &error) != 0)
        exit(command_usage_error(command, "%s: %s", option, error.text));
    return otherwise;
}

int command_format(const struct command *command, const char *text, const char *const *names)
{
    for (int format = 0; names[format] != NULL; format++) {
        if (text == NULL || g_ascii_strcasecmp(text, names[format]) == 0)
            return format;
    }
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    exit(command_usage_error(command, "--format is one of %s; not '%s'", all, text));
}

void command_print_misuse(const char *program, const char *name, const char *format,
                          va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    log_error("%s", message);
    fprintf(stderr, "See '%s %s --help'.\n", program, name);
}

int command_usage_error(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    command_print_misuse("mpiprof", command->name, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int command_fail(const struct error *error)
{
    log_error("%s", error->text);
    return EXIT_FAILURE;
}
