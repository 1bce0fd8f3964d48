/* The tables of the text report. Each appends an empty line, a heading and its rows, or nothing if
 * it has no rows. `rows` is an array of the report. Unless `all`, only the first few are shown. */
#ifndef MPIPROF_TEXT_BLOCKS_H
#define MPIPROF_TEXT_BLOCKS_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Shares are of `seconds`, the time of all the ranks that the rows are about. */
void print_calls(json_t *rows, double seconds, bool all, GString *out);
void print_sites(json_t *owner, double seconds, bool all, GString *out); /* its `sites` */
void print_regions(json_t *rows, double seconds, bool all, GString *out);

void print_open_calls(json_t *rows, bool all, GString *out);
void print_executables(json_t *rows, GString *out);
void print_executable_traffic(json_t *rows, bool all, GString *out);
void print_communicators(json_t *rows, GString *out);
void print_message_sizes(json_t *calls, GString *out);
void print_stacks(json_t *rows, bool all, GString *out);
void print_ranks(json_t *rows, bool all, GString *out);
void print_pairs(json_t *rows, bool all, GString *out);
void print_runs(json_t *rows, bool all, GString *out);

/* "rank 3" or "ranks 0-2,5", shortened if it is long, from a rank set. Free it with g_free(). */
char *format_ranks(const json_t *set);

#endif
