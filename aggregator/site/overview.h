/* The site's overview: sums over jobs, as a JSON document (see docs/site.md), and its other forms.
 */
#ifndef MPIPROF_SITE_OVERVIEW_H
#define MPIPROF_SITE_OVERVIEW_H

#include "aggregator/site/query.h"

struct overview;

/* `query` must outlive it. */
struct overview *overview_create(const struct job_query *query);

/* Adds one user's index lines, which it cuts up and does not keep. */
void overview_add(struct overview *overview, const char *user, char *lines);

/* Destroys the overview. `unread` counts the users' folders that were left out. */
json_t *overview_finish(struct overview *overview, unsigned unread);

/* Appends the document in query->format. */
void overview_render(const json_t *document, const struct job_query *query, GString *out);

#endif
