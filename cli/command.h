/* What the subcommands of `mpiprof` share. A file in cli/ parses arguments and nothing else. */
#ifndef MPIPROF_COMMAND_H
#define MPIPROF_COMMAND_H

#include <glib.h>
#include <stdint.h>

#include "common/error.h"

#define EXIT_USAGE 2

/* A component defines `const struct command NAME_command` and adds NAME to `commands`. */
struct command {
    const char *name;
    const char *usage;                 /* what follows the options: "[JOB]" */
    const char *summary;               /* one short line */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit code */
};

/* Parses `options`, and --policy, --log-level and --help, and removes them and the name from the
 * arguments, so that the operands start at (*argv)[0]. With `stop_at_operand`, all from the first
 * operand on is left alone. Prints the cause and exits with EXIT_USAGE on a bad option. */
void command_parse(const struct command *command, const GOptionEntry *options,
                   gboolean stop_at_operand, int *argc, char ***argv);

/* The file that --policy or MPIPROF_POLICY names, or NULL. */
const char *command_policy_path(void);

/* The path of JOB's report, which is made first if need be; or NULL. Free it with g_free(). */
char *command_report_path(const char *job, struct error *error);

/* The value of an option that is a whole number, or `otherwise` if `text` is NULL. Exits with
 * EXIT_USAGE on a bad one. */
uint64_t command_number(const struct command *command, const char *option, const char *text,
                        uint64_t least, uint64_t most, uint64_t otherwise);

/* The index of --format's value in `names`, which end with NULL; 0 if `text` is NULL. Letter case
 * does not matter. Exits with EXIT_USAGE on another value. */
int command_format(const struct command *command, const char *text, const char *const *names);

/* Prints the message and a pointer to `PROGRAM NAME --help`. */
void command_print_misuse(const char *program, const char *name, const char *format,
                          va_list arguments) G_GNUC_PRINTF(3, 0);

/* The same for a command of mpiprof. Returns EXIT_USAGE. */
int command_usage_error(const struct command *command, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the error. Returns EXIT_FAILURE. */
int command_fail(const struct error *error);

#endif
