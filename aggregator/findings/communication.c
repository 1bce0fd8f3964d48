/* Even the busiest rank spends much of the run in MPI, and no more exact rule says why. */
#include "aggregator/findings/call_sums.h"
#include "aggregator/findings/rules.h"

#define POOR_COMMUNICATION 0.7

static bool is_mpi_time(const char *name, const char *family)
{
    (void)name;
    return !g_str_equal(family, "startup");
}

struct finding *find_communication(const struct facts *facts)
{
    struct estimate efficiency = facts->run->efficiency.communication;
    if (!(efficiency.high < POOR_COMMUNICATION))
        return NULL;
    struct call_sums calls = sum_calls(facts, is_mpi_time);
    if (calls.call == NULL)
        return NULL;
    struct finding *finding = finding_create("Communication takes %s of the run",
                                             format_share(1 - efficiency.value).text);
    finding_blame_calls(finding, facts, &calls);
    finding_say(finding, "Even the busiest rank computed for only %s of the time.",
                format_share(efficiency.value).text);
    finding_say_place(finding);
    finding_advise(finding, "Try half as many ranks, and compare the two runs with mpiprof diff: "
                            "each rank may have too little work for what it must send.");
    finding_set_share(finding, facts, 1 - efficiency.value);
    finding_add_evidence(finding, "communication", efficiency.value);
    return finding;
}
