/* One job in brief: what lists, the site's overview and digests need of it. */
#ifndef MPIPROF_SITE_SUMMARY_H
#define MPIPROF_SITE_SUMMARY_H

#include <glib.h>
#include <jansson.h>

#include "aggregator/site/cost.h"
#include "common/job_record.h"

/* The runs of one job that share an application and an MPI library. */
struct summary_part {
    const char *application, *library;
    struct cost cost;
};

struct summary_call {
    const char *name;
    double count, seconds; /* seconds are NAN where not measured */
};

/* Texts point into the line that it was parsed from. They are "" where unknown. */
struct job_summary {
    const char *folder; /* the results folder's name: JOBID or JOBID.N */
    const char *name, *account, *partition, *state;
    const char *application, *finding; /* of the costliest run; the kind of its first finding */
    double started, seconds, ranks, mpi_share, array_task; /* NAN where unknown */
    bool is_partial; /* its report: the figures lack some data */
    struct cost cost;
    char *details; /* for summary_next_part(), then summary_next_call() */
};

/* Appends the job as one line of the index (see docs/site.md). `report` may be NULL. */
void summary_write(GString *out, const char *folder, const struct job_record *record,
                   json_t *report);

/* Reads such a line, without its newline, and cuts it up in place. False if it is malformed.
 * One from a file must first pass summary_check(). */
bool summary_parse(char *line, struct job_summary *summary);

/* The same for many lines; malformed ones are left out. The items are struct job_summary *. */
GPtrArray *summary_parse_all(char *lines);

/* Whether a line is of this version, and as it was written. */
bool summary_check(const char *line, size_t length);

/* A row for `mpiprof list`, without the details. */
json_t *summary_as_json(const struct job_summary *summary);

/* Each takes the next item from summary->details. False at the end. */
bool summary_next_part(struct job_summary *summary, struct summary_part *part);
bool summary_next_call(struct job_summary *summary, struct summary_call *call);

#endif
