/* `mpiprof COMMAND ...`: finds the subcommand. */
#include "config.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "common/log.h"

#define COMPONENT(name) extern const struct command name##_command;
#include "lists/commands.h"
#undef COMPONENT

static const struct command *const commands[] = {
#define COMPONENT(name) &name##_command,
#include "lists/commands.h"
    NULL,
};

static void print_usage(FILE *out)
{
    fputs("Usage: mpiprof COMMAND [OPTION...]\n\nCommands:\n", out);
    for (const struct command *const *command = commands; *command != NULL; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nEach command takes --help. To profile a job: srun --mpiprof ./app\n", out);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    if (g_str_equal(name, "--help") || g_str_equal(name, "-h") || g_str_equal(name, "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (g_str_equal(name, "--version")) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    for (const struct command *const *command = commands; *command != NULL; command++) {
        if (g_str_equal(name, (*command)->name))
            return (*command)->run(argc, argv);
    }
    log_error("'%s' is not a command", name);
    print_usage(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers are printed and read the same way everywhere. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        log_error("cannot write the output: %m");
        return EXIT_FAILURE;
    }
    return status;
}
