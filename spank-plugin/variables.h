/* The variables by which the plugin's parts tell one another about a job. */
#ifndef MPIPROF_VARIABLES_H
#define MPIPROF_VARIABLES_H

/* Slurm passes on variables that start with SLURM even under --export=NONE. */
#define ENV_REQUEST "SLURM_MPIPROF"         /* the user's SPEC */
#define ENV_SKIP "SLURM_MPIPROF_SKIP"       /* set by our own steps, which are left alone */
#define ENV_VERDICT "SLURM_MPIPROF_VERDICT" /* verdict_format(), only if the step is profiled */
#define ENV_DECIDED "SLURM_MPIPROF_DECIDED" /* memo_key() of that verdict, profiled or not */
#define ENV_TICKET "SLURM_MPIPROF_TICKET"   /* only in a heterogeneous step */
#define ENV_MEMO "SLURM_MPIPROF_MEMO"       /* only under salloc */

/* Slurm's own copy of the option, which outlives ENV_REQUEST under sbatch --export-file. */
#define ENV_OPTION "SLURM_SPANK__SLURM_SPANK_OPTION_mpiprof_mpiprof"

/* Equals ENV_SCRATCH for as long as that is the plugin's. */
#define ENV_INJECTED "MPIPROF_INJECTED"

#endif
