/* What `mpiprof run` could never deliver. No epilog or sweep knows of its scratch folders, so each
 * of its collectors looks at those of the user's earlier runs. */
#ifndef MPIPROF_LEFTOVERS_H
#define MPIPROF_LEFTOVERS_H

/* Followed by UID.LAUNCH. */
#define RUN_SCRATCH_PREFIX "mpiprof-run."

/* If this is a node folder of `mpiprof run`, removes those of the user's other runs beside it that
 * have no live rank and have not changed for a week. */
void leftovers_expire(const char *node_folder);

#endif
