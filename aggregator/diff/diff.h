/* What changed from one job to another. The comparison is a JSON document, which
 * docs/reading-a-report.md describes, and the other formats are made from it. */
#ifndef MPIPROF_DIFF_H
#define MPIPROF_DIFF_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "common/error.h"

struct diff_side {
    json_t *report; /* needs no rows of the long arrays */
    int run;        /* a run's number, or 0 for the costliest */
};

/* Fails if a side has no such run. */
json_t *diff_jobs(struct diff_side a, struct diff_side b, struct error *error);

/* Without `all`, each table has only its largest changes. */
void diff_append_text(GString *out, json_t *diff, bool all);

void diff_append_csv(GString *out, json_t *diff);

#endif
