/* The rules. Each looks at one run, knows of no other rule, and returns its finding or NULL. */
#ifndef MPIPROF_FINDING_RULES_H
#define MPIPROF_FINDING_RULES_H

#include <math.h>

#include "aggregator/findings/finding.h"
#include "aggregator/json.h"
#include "aggregator/render/format.h"

/* A shorter run is all start-up, and has too few looks. */
#define SHORTEST_RUN_SECONDS 0.5

typedef struct finding *finding_rule(const struct facts *facts);

finding_rule find_hang, find_singleton_worlds, find_load_imbalance, find_slow_node,
    find_serial_phase, find_late_sender, find_late_receiver, find_communication,
    find_collective_wait, find_small_messages, find_busy_polling, find_mpi_io, find_bad_binding,
    find_idle_cores, find_memory_bound, find_memory_near_limit;

/* What the rules need of a run that the aggregator has described. */
struct facts facts_gather(const struct run *run, const json_t *json);

/* The run's `findings`: of all rules, costliest first, without those that another explains. */
json_t *findings_of(const struct facts *facts);

#endif
