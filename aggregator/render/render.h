/* A report as text, JSON or CSV. */
#ifndef MPIPROF_RENDER_H
#define MPIPROF_RENDER_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "aggregator/report.h"
#include "common/error.h"

/* The part of a report to show. At most one of rank, node and executable is set. */
struct selection {
    int run;  /* a run's number, or 0 for all */
    int rank; /* or -1 */
    const char *node;
    const char *executable; /* a name or a path */
    bool all;               /* text: whole tables, not one screen */
};

#define SELECT_EVERYTHING ((struct selection){.rank = -1})

/* Appends the one-screen summary of a document from report_load(), which needs no rows. */
void render_summary(json_t *report, GString *out);

/* These read the report at `path`. They fail, before any output, if the selection matches
 * nothing. `table` is a key of a run, such as "calls" or "per_rank". */
int render_text(const char *path, const struct selection *selection, FILE *out,
                struct error *error);
int render_json(const char *path, const struct selection *selection, FILE *out,
                struct error *error);
int render_html(const char *path, const struct selection *selection, FILE *out,
                struct error *error);
int render_csv(const char *path, const struct selection *selection, const char *table, FILE *out,
               struct error *error);

#endif
