/* The options that choose a part of a trace: --run, --rank, --from and --to. */
#ifndef MPIPROF_TRACE_OPTIONS_H
#define MPIPROF_TRACE_OPTIONS_H

#include "aggregator/trace/trace.h"
#include "cli/command.h"

/* Like command_parse(), with these options added, for a command with at most one operand. Exits
 * with EXIT_USAGE on a bad value. `selection` points into storage that lasts as long as the
 * program. */
void trace_options_parse(const struct command *command, const GOptionEntry *options, int *argc,
                         char ***argv, struct trace_selection *selection);

/* The number that --run gave, or 0. */
size_t trace_options_run(void);

/* The results folder of JOB, or NULL; g_free() it. */
char *trace_options_folder(const char *job, struct error *error);

/* Opens the run that --run chose, of JOB: a job id, a results folder, a report file or NULL. Fails
 * if --rank named no rank that was traced. */
struct trace *trace_options_open(const char *job, struct error *error);

#endif
