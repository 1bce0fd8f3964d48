/* The launcher started several tasks, and each became a world of one. */
#include "aggregator/findings/rules.h"

struct finding *find_singleton_worlds(const struct facts *facts)
{
    if (facts->singletons < 2)
        return NULL;
    const struct run *run = facts->run;
    struct finding *finding =
        finding_create("%u tasks each ran alone, as a world of one rank", facts->singletons);
    finding_say(
        finding,
        "The launcher started %d tasks, but the MPI library did not connect them. Each took "
        "itself for rank 0, did all the work, and may have overwritten the others' output.",
        run->launcher_size);
    finding_advise(finding,
                   "Use srun --mpi=%s (see srun --mpi=list), or the mpirun of the MPI that the "
                   "program was built with.",
                   run->abi == ABI_MPICH ? "pmi2" : "pmix");
    g_array_append_val(finding->ranks, (int32_t){0});
    finding->rank_count = 1;
    finding->share = 1 - 1.0 / facts->singletons;
    finding->core_seconds = finding->share * facts->singleton_core_seconds;
    finding_add_evidence(finding, "tasks", run->launcher_size);
    finding_add_evidence(finding, "worlds", facts->singletons);
    return finding;
}
