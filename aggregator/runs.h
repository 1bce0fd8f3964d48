/* Finds a job's nodes and groups their processes into runs. The report, the timeline and the
 * exports all number runs by this.
 *
 * - Processes of one world key and world size form a run; a rank that comes again starts the next.
 * - Runs are numbered from 1, by the time at which their first rank started.
 * - A process that never initialised MPI gives way to one of the same launch and rank that did,
 *   or else to the longest-lived one. Those that give way are in no run. */
#ifndef MPIPROF_RUNS_H
#define MPIPROF_RUNS_H

#include "aggregator/model.h"
#include "common/error.h"

/* Reads who ran where from the bundles of a results folder: all of model.h but what is marked as
 * set later. A damaged bundle gives what it can and a line in job.problems. Fails only if there
 * is no bundle to read. */
struct job *job_read_runs(const char *results, struct error *error);

void job_destroy(struct job *job);

/* For commands that read the bundles but write no report. */
void job_warn_of_problems(struct job *job);

/* The rank with this bundle_rank.pid and .started_at. NULL if there is none, or it is in no run. */
struct rank *node_find_rank(const struct node *node, int32_t pid, uint64_t started_at);

/* The paths of a results folder's files with that suffix, in the order of their hosts. */
GPtrArray *list_node_files(const char *results, const char *suffix);

#endif
