/* The one mail for a job array. */
#ifndef MPIPROF_MAIL_DIGEST_H
#define MPIPROF_MAIL_DIGEST_H

#include "aggregator/mail/letter.h"
#include "aggregator/site/summary.h"

#define DIGEST_MAX_ROWS 50

/* `tasks` holds at least one struct job_summary *, and gets sorted: most core-hours lost first. */
void letter_for_array(struct letter *letter, const struct job_record *any_task, GPtrArray *tasks);

#endif
