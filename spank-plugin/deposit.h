/* srun has copied its environment for all but one component of a heterogeneous step by the time it
 * knows the job. So it leaves the verdict's text in the user's folder, under a ticket that it drew
 * beforehand. Runs as the job's user. */
#ifndef MPIPROF_DEPOSIT_H
#define MPIPROF_DEPOSIT_H

#include "spank-plugin/verdict.h"

/* A NULL text takes it away again. */
int deposit_leave(const struct policy *policy, const char *ticket, const char *text,
                  struct error *error);

/* Gives "" if there is none, and fails for one that is cut. */
int deposit_collect(const struct policy *policy, const char *ticket, char text[VERDICT_TEXT_SIZE],
                    struct error *error);

#endif
