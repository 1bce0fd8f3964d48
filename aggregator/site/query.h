/* What `mpiprof list` and `mpiprof site` are asked for. */
#ifndef MPIPROF_SITE_QUERY_H
#define MPIPROF_SITE_QUERY_H

#include "aggregator/site/summary.h"

enum listing_format {
    LISTING_TEXT,
    LISTING_CSV,
    LISTING_JSON,
    LISTING_HTML,
};

struct job_query {
    double since, until;        /* of a job's start, in seconds since 1970; NAN for no bound */
    const char *user, *account; /* or NULL */
    bool rebuild;               /* read every report, not the index */
    size_t rows;                /* the most to show of a table */
    enum listing_format format;
};

/* Reads "2026-03-01" (local time: its start, or with `end_of_day` its end), an ISO 8601 time, or an
 * age such as "30d". */
int query_parse_time(const char *text, bool end_of_day, double *seconds, struct error *error);

/* Applies the dates and the account. */
bool query_takes(const struct job_query *query, const struct job_summary *job);

#endif
