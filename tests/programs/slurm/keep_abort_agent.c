/* Preloaded into srun. In Slurm 22.05 each component of a heterogeneous step stops the PMIx abort
 * thread as it ends, and when two do so at once, one waits for ever in a second pthread_join(). */
int pmixp_abort_agent_stop(void)
{
    return 0;
}
