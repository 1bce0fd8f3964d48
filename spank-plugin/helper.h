/* The command line of mpiprof-slurm, which does what the plugin must not do inside Slurm's daemons.
 * It is built with the plugin, for one Slurm release. POLICY is a file, or "" for the default. */
#ifndef MPIPROF_HELPER_H
#define MPIPROF_HELPER_H

/* By then the node has another job, so the work does not go on for ever. */
#define HELPER_LIMIT_SECONDS 1800

/* As root. Each drops to the job's user before it touches that user's data. */
#define HELPER_SHIP "ship"     /* POLICY SCRATCH JOBID UID GID: a step has ended here */
#define HELPER_LEAVE "leave"   /* POLICY SCRATCH JOBID UID GID: the job has ended here */
#define HELPER_RESCUE "rescue" /* POLICY: leave every job in scratch that Slurm calls ended */

/* As the job's user. Each prints one of the letters below for each operand, or nothing if Slurm
 * does not answer. */
#define HELPER_SETTLE "settle" /* RESULTS...: also records the state of those that have ended */
#define HELPER_ARRAY "array"   /* ARRAY_ID: it is over when no task waits or runs */
#define HELPER_OVER 'o'
#define HELPER_ACTIVE 'a'

#endif
